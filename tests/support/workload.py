"""Many studies at little cost: none has pixels."""

from bmcad.dicom.header import Study, dataset_of
from bmcad.errors import UnsuitableError
from bmcad.pipeline.record import Outcome, record
from bmcad.storage import jobs
from bmcad.storage.states import JobState


def skip_studies(store, count, announce=False):
    with store.write() as transaction:
        for number in range(count):
            header = {"PatientID": f"SKIP-{number}", "PatientName": f"Skipped^{number}", "StudyDate": "20260601"}
            study = Study.read(dataset_of(StudyInstanceUID=f"2.25.{number}", **header))
            jobs.reopen(transaction, study.uid, header["PatientID"], JobState.SKIPPED)
            record(transaction, Outcome(study, problem=UnsuitableError("it has no post-contrast T1")), announce)
