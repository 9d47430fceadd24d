"""The daemon's periodic work with other nodes: sending results, and fetching priors."""

import logging

import pydicom
from pydicom.errors import InvalidDicomError
from sqlalchemy import select, update

from bmcad.config import Config, Destination
from bmcad.dicom.header import Identity
from bmcad.errors import BmcadError
from bmcad.network.query import PriorSearch
from bmcad.network.send import send
from bmcad.service.intake import Intake
from bmcad.storage import outbox
from bmcad.storage.store import Store
from bmcad.storage.tables import Delivery, Exam, Job, JobState, Priors

log = logging.getLogger(__name__)


def deliver(store: Store, own_title: str, destination: Destination) -> None:
    """Send what is due, as it was stored: a retry has the same UIDs."""

    def settle(delivery: Delivery, error: str | None) -> None:
        with store.write() as session:
            outbox.record(session, delivery.id, error, destination.retry_seconds)
        if error is None or error != delivery.error:
            outcome = f"not stored, will retry: {error}" if error else "stored"
            log.log(
                logging.WARNING if error else logging.INFO,
                "Report %d, %s to %s: %s",
                delivery.report_id,
                delivery.kind,
                destination.name,
                outcome,
            )

    while True:
        with store.read() as session:
            due = outbox.due(session, destination.name)
        if not due:
            return
        waiting, objects = [], []
        for delivery in due:
            folder = store.study_folder(delivery.report.exam.study_uid) / delivery.report.folder
            try:
                objects.append(pydicom.dcmread(folder / f"{delivery.kind}.dcm"))
                waiting.append(delivery)
            except OSError, InvalidDicomError:
                settle(delivery, "its stored file cannot be read; restore it from a backup")
        try:
            for error in send(own_title, destination, objects) if objects else ():
                settle(waiting.pop(0), error)
        except BmcadError as error:
            for delivery in waiting:
                settle(delivery, str(error))
            return


def fetch_priors(store: Store, config: Config, intake: Intake) -> None:
    """An exam's reports wait while it wants priors, so each search must end, one way or the other."""
    while True:
        with store.read() as session:
            exam = session.scalar(select(Exam).filter_by(priors=Priors.WANTED).limit(1))
            if exam is None:
                return
            identity = Identity(exam.patient.external_id, exam.patient.issuer, exam.patient.birth_date)
        claimed: set[str] = set()

        def claim(study_uid: str, identity: Identity = identity, claimed: set[str] = claimed) -> bool:
            with store.write() as session:
                job = session.scalar(select(Job).filter_by(study_uid=study_uid))
                if job and job.state != JobState.FAILED:
                    return False
                job = job or Job(study_uid=study_uid, external_id=identity.patient_id, state=JobState.FAILED)
                job.fetched, job.reason = True, "the archive has not sent this prior"
                session.add(job)
            claimed.add(study_uid)
            return True

        outcome = Priors.UNAVAILABLE
        try:
            if config.archive and exam.date:
                PriorSearch(config.node.ae_title, config.archive, config.series_rules).fetch(
                    identity, exam.date, claim, intake.keep
                )
                outcome = Priors.FETCHED
        except BmcadError as error:
            log.warning("Exam %d: priors could not be fetched: %s", exam.id, error)
        finally:
            intake.queue_quiet_studies(frozenset(claimed))
            with store.write() as session:
                session.execute(update(Exam).filter_by(id=exam.id).values(priors=outcome))
