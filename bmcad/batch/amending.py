"""While a folder of results is being reviewed: publish again each patient whom a reader has corrected."""

import logging
import threading

from bmcad.batch.folder import Reporting, ResultFolder
from bmcad.batch.publish import publish
from bmcad.pipeline.report import issue_reports
from bmcad.privacy import describe
from bmcad.storage import due_reports
from bmcad.storage.store import Store

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.3


def amend_until(stop: threading.Event, store: Store, settings: Reporting, folder: ResultFolder) -> None:
    while amend_next(store, settings, folder) or not stop.wait(IDLE_SECONDS):
        pass


def amend_next(store: Store, settings: Reporting, folder: ResultFolder) -> bool:
    """Whether any patient was due."""
    with store.read() as transaction:
        patient_id = due_reports.next_patient(transaction)
    if patient_id is None:
        return False
    try:
        if folder.summaries.has(patient_id):
            problem = folder.summaries.read(patient_id).patient["problem"]
            while not publish(store, settings, folder, patient_id, problem):
                continue
            folder.gather(with_report=True)
        else:  # The latest run was not given this patient, so the tables stay without them.
            issue_reports(store, settings.config, patient_id, settings.kinds)
    except Exception as error:
        log.error("Patient record %d could not be published", patient_id, exc_info=error)
        with store.write() as transaction:
            due_reports.postpone(transaction, patient_id, describe(error))
    return True
