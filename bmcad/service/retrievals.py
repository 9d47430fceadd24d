"""Fetch priors from the archive, for each exam that wants them."""

import logging

from bmcad.config import Config
from bmcad.dicom.header import Identity
from bmcad.errors import BmcadError
from bmcad.network.query import PriorSearch
from bmcad.service.intake import Intake
from bmcad.storage import exams, jobs, patients
from bmcad.storage.states import Priors
from bmcad.storage.store import Store
from bmcad.tracking.history import Exam

log = logging.getLogger(__name__)


def fetch_priors(store: Store, config: Config, intake: Intake) -> None:
    while True:
        with store.read() as transaction:
            if (exam := exams.next_wanting_priors(transaction)) is None:
                return
            records = [patients.get(transaction, exam.patient_id), *patients.joined_with(transaction, exam.patient_id)]
        _fetch_for(store, config, intake, exam, list(map(patients.identity_of, records)))


def _fetch_for(store: Store, config: Config, intake: Intake, exam: Exam, identities: list[Identity]) -> None:
    """An exam's reports wait while it wants priors, so each search must end, one way or the other."""
    claimed: set[str] = set()

    def claim(study_uid: str) -> bool:
        with store.write() as transaction:
            if jobs.claim_prior(transaction, study_uid, identities[0].patient_id):
                claimed.add(study_uid)
        return study_uid in claimed

    outcome = Priors.UNAVAILABLE
    try:
        if config.archive and exam.date:
            search = PriorSearch(config.node.ae_title, config.archive, config.series_rules)
            search.fetch(identities, exam.date, claim, intake.receiver)
            outcome = Priors.FETCHED
    except BmcadError as error:
        log.warning("Exam %d: priors could not be fetched: %s", exam.id, error)
    finally:
        intake.queue_quiet_studies(frozenset(claimed))
        with store.write() as transaction:
            exams.settle_priors(transaction, exam.id, outcome)
