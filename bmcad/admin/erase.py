"""Remove a patient from every byte of the data folder."""

import io
import shutil
from contextlib import suppress
from pathlib import Path

import pydicom

from bmcad.dicom.files import read_instance
from bmcad.dicom.header import Study, text
from bmcad.dicom.source import study_dataset
from bmcad.errors import BmcadError, UnknownPatientError
from bmcad.storage import durable, erasure, exams, patients, reports
from bmcad.storage.store import Store, Transaction


def erase(store: Store, name: str) -> int:
    """Returns the number of studies that named the patient, those not yet filed and those since corrected included.

    Files go first: if this is interrupted, the rows remain and it can be run again.
    """
    with store.write() as transaction:
        patient_id, external_id = None, name.strip()
        with suppress(UnknownPatientError):
            patient_id = patients.named(transaction, name)
            external_id = patients.get(transaction, patient_id).external_id
        studies = erasure.studies_of(transaction, patient_id, external_id)
        moved = erasure.exams_moved_from(transaction, external_id)
        for study_uid in studies:
            _remove(store.study_folder(study_uid))
        for exam_id in moved:
            _erase_former_id(store, transaction, exam_id, external_id)
        erasure.erase(transaction, patient_id, studies)
    if not (studies or moved or patient_id):
        raise UnknownPatientError("no patient has that ID")
    for copy in store.folder.glob("before-migration-*"):
        copy.unlink()
    if not store.compact():
        raise BmcadError("the patient is deleted, but traces may remain in the database's log until the node stops")
    return len(studies) + len(moved)


def _erase_former_id(store: Store, transaction: Transaction, exam_id: int, external_id: str) -> None:
    """The exam stays with the patient who has it now. The reports and images that carry its former ID go."""
    study = exams.study(transaction, exam_id)
    folder = store.study_folder(study.uid)
    issued = reports.of_exams(transaction, [exam_id])
    outdated = [one for one in issued if one.subject and one.subject.study.identity.patient_id == external_id]
    for report in outdated:
        _remove(folder / report.folder)
    for path in list(store.images_folder(study.uid).glob("*.dcm")):
        if _carries(path, external_id):
            path.unlink()
    for path in list(folder.glob("correction-*.dcm")):
        if _carries(path, external_id):
            _relabel(path, study)
    reports.remove(transaction, [report.id for report in outdated])


def _carries(path: Path, external_id: str) -> bool:
    instance = read_instance(path)
    return instance is not None and text(instance.header, "PatientID") == external_id


def _relabel(path: Path, study: Study) -> None:
    """A reader's outlines are kept, under the patient's present identity."""
    dataset, content = pydicom.dcmread(path), io.BytesIO()
    del dataset[0x00100000:0x00110000]  # The patient's group.
    dataset.update(study_dataset(study))
    dataset.save_as(content)
    durable.write_file(path, content.getvalue())


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
