"""The data folder as a whole: backup, restore, and erasing a patient."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import delete, select

from bmcad.errors import BmcadError
from bmcad.review.patients import UnknownPatientError, find_patient
from bmcad.storage import durable
from bmcad.storage.store import DATABASE, LOCK_WAIT_SECONDS, Store
from bmcad.storage.tables import Exam, Job, Patient

BACKUP_MARK = "bmcad-backup"


def _empty_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BmcadError(f"{folder} is not an empty folder; choose another, or move what is in it away")
    durable.make_folder(folder)
    folder.chmod(0o700)


def _copy_studies(source: Path, target: Path) -> None:
    for path in (source / "studies").rglob("*"):
        copy = target / path.relative_to(source)
        # A running node deletes images and leftovers meanwhile.
        with suppress(FileNotFoundError):
            if path.is_file() and path.suffix != ".part" and not copy.exists():
                durable.make_folder(copy.parent)
                durable.write_file(copy, path.read_bytes())
                shutil.copystat(path, copy)


def backup(store: Store, target: Path) -> None:
    """Safe while the node runs: files are copied before and after the database, so none that it names is missed."""
    if target.resolve().is_relative_to(store.folder.resolve()):
        raise BmcadError("a backup must lie outside the data folder")
    _empty_folder(target)
    _copy_studies(store.folder, target)
    store.copy_database(target / DATABASE)
    _copy_studies(store.folder, target)
    durable.write_file(target / BACKUP_MARK, b"This backup is complete.\n")


def restore(source: Path, folder: Path) -> None:
    if not (source / BACKUP_MARK).exists():
        raise BmcadError(f"{source} is not a complete bmcad backup")
    _empty_folder(folder)
    _copy_studies(source, folder)
    durable.write_file(folder / DATABASE, (source / DATABASE).read_bytes())


def erase(store: Store, name: str) -> int:
    """Remove a patient, and their studies that are not yet filed, from every byte of the data folder.

    Returns the number of studies removed.
    """
    with store.write() as session:
        patient_id, external_id = None, name
        with suppress(UnknownPatientError):
            patient_id = find_patient(session, name)
            external_id = session.get_one(Patient, patient_id).external_id
        filed = select(Exam.study_uid)
        unfiled = select(Job.study_uid).where(Job.external_id == external_id, Job.study_uid.not_in(filed))
        studies = [*session.scalars(filed.filter_by(patient_id=patient_id)), *session.scalars(unfiled)]
        # Files go first: if this is interrupted, the rows remain and it can be run again.
        for study_uid in studies:
            with suppress(FileNotFoundError):
                shutil.rmtree(store.study_folder(study_uid))
        session.execute(delete(Job).where(Job.study_uid.in_(studies)))
        session.execute(delete(Patient).filter_by(id=patient_id))
    if not studies and patient_id is None:
        raise UnknownPatientError("no patient has that ID")
    for copy in store.folder.glob("before-migration-*"):
        copy.unlink()
    with closing(sqlite3.connect(store.database, timeout=3 * LOCK_WAIT_SECONDS, isolation_level=None)) as database:
        database.execute("VACUUM")
        if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise BmcadError("the patient is deleted, but traces may remain in the database's log until the node stops")
    return len(studies)
