"""Which of a study's stored files are damaged or gone."""

from pathlib import Path

from sqlalchemy import select, update

from bmcad.storage import corrections, due_reports, exams, patients, reports, rt_objects
from bmcad.storage.checksums import is_intact
from bmcad.storage.store import Store, Transaction
from bmcad.storage.tables import JobRow

REMEDIES = {
    "head-": "the stored head is damaged; retry the job, or send the study again if its images are gone",
    "images": "a received image is damaged; send the study again",
    "correction-": "a corrected SEG is damaged; send it again, or dismiss it",
    "rejection-": "a rejection note is damaged; send it again",
    "rt-": "a stored dose or planning CT is damaged; retry the job, or send it again",
    "report-": "a report's file is damaged, and is being written again",
}
"""By how the file's place in the study's folder starts, the gravest first."""


def damaged_files(store: Store, study_uid: str) -> list[Path]:
    """A running node deletes files meanwhile, so those that fail are looked at again."""
    with store.read() as transaction:
        expected = _expected(store, transaction, study_uid)
    suspects = [path for path in expected if not is_intact(path)]
    if not suspects:
        return []
    with store.write() as transaction:
        still_expected = _expected(store, transaction, study_uid)
        return [path for path in suspects if path in still_expected and not is_intact(path)]


def describe(store: Store, study_uid: str, damaged: list[Path]) -> str | None:
    places = [str(path.relative_to(store.study_folder(study_uid))) for path in damaged]
    return next((remedy for start, remedy in REMEDIES.items() if any(one.startswith(start) for one in places)), None)


def audit(store: Store, study_uid: str) -> str | None:
    """Check the study's files, and put the verdict on its job. Damaged reports become due to be written again."""
    damaged = damaged_files(store, study_uid)
    damage = describe(store, study_uid, damaged)
    with store.read() as transaction:
        is_known = damage == transaction.scalar(select(JobRow.damage).filter_by(study_uid=study_uid))
    if not is_known or any(path.parent.name.startswith("report-") for path in damaged):
        with store.write() as transaction:
            transaction.execute(update(JobRow).filter_by(study_uid=study_uid).values(damage=damage))
            exam = exams.of_study(transaction, study_uid)
            if exam and not (is_known and due_reports.is_due(transaction, exam.patient_id)):
                patients.mark_changed(transaction, exam.patient_id)
    return damage


def _expected(store: Store, transaction: Transaction, study_uid: str) -> set[Path]:
    folder = store.study_folder(study_uid)
    files = {*store.images_folder(study_uid).glob("*.dcm"), *folder.glob("rejection-*.dcm")}
    files |= {folder / name for name in rt_objects.files_of(transaction, study_uid)}
    if exam := exams.of_study(transaction, study_uid):
        files |= {folder / name for name in (exam.facts.files if exam.facts else ())}
        files |= {folder / one.file for one in corrections.proposals(transaction, [exam.id])}
        files |= {folder / one.folder / name for one in reports.of_exams(transaction, [exam.id]) for name in one.files}
    return files
