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
from bmcad.reporting.words import number_of
from bmcad.storage import audit, checksums, erasure, exams, patients, reports, turned_away
from bmcad.storage.audit import Action
from bmcad.storage.store import Store, Transaction


def erase(store: Store, name: str, author: str) -> int:
    """Returns the number of studies that named the patient, those not yet filed and those since corrected included.

    Files go first: if this is interrupted, the rows remain and it can be run again.
    """
    with store.write() as transaction:
        patient_id, external_ids = None, {name.strip()}
        with suppress(UnknownPatientError):
            patient_id = patients.named(transaction, name)
            external_ids = patients.ids_of(transaction, patient_id)
        studies = {uid for one in external_ids for uid in erasure.studies_of(transaction, patient_id, one)}
        former_ids = erasure.former_ids(transaction, patient_id)
        for study_uid in studies:
            _remove(store.study_folder(study_uid))
        erasure.erase(transaction, patient_id, studies)
        moved = [(exam_id, one) for one in external_ids for exam_id in erasure.exams_moved_from(transaction, one)]
        for exam_id, external_id in moved:
            _erase_former_id(store, transaction, exam_id, external_id)
        erasure.erase_emptied_records(transaction, former_ids)
        was_turned_away = turned_away.erase(transaction, external_ids, studies)
        if not (studies or moved or patient_id or was_turned_away):
            raise UnknownPatientError("no patient has that ID")
        audit.record(transaction, author, Action.ERASURE, number_of(len(studies), "study", "studies"), patient_id)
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
    for path in list(folder.glob("*.dcm")):
        if _carries(path, external_id):
            _relabel(path, study)
    reports.remove(transaction, [report.id for report in outdated])


def _carries(path: Path, external_id: str) -> bool:
    instance = read_instance(path)
    return instance is not None and text(instance.header, "PatientID") == external_id


def _relabel(path: Path, study: Study) -> None:
    """A reader's outlines and a rejection note are kept, under the patient's present identity."""
    dataset, content = pydicom.dcmread(path), io.BytesIO()
    del dataset[0x00100000:0x00110000]  # The patient's group.
    dataset.update(study_dataset(study))
    dataset.save_as(content)
    checksums.write_dicom(path, content.getvalue())


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
