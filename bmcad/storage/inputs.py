"""What each study of a run on files was last analysed from."""

from collections.abc import Collection

from sqlalchemy import delete, select

from bmcad.storage import patients
from bmcad.storage.store import Transaction
from bmcad.storage.tables import ExamRow, InputRow, RtObjectRow

NOT_GIVEN = "it is not among the files of the latest run"
"""The reason of an exam that has been set aside."""


def signature(transaction: Transaction, study_uid: str) -> str | None:
    return transaction.scalar(select(InputRow.signature).filter_by(study_uid=study_uid))


def start(transaction: Transaction, study_uid: str) -> int:
    """Returns how many analyses before this one never came to an end."""
    before = transaction.scalar(select(InputRow.starts).filter_by(study_uid=study_uid)) or 0
    transaction.merge(InputRow(study_uid=study_uid, signature=None, starts=before + 1))
    return before


def finish(transaction: Transaction, study_uid: str, signature: str | None) -> None:
    """With no signature, the next run analyses it again."""
    transaction.merge(InputRow(study_uid=study_uid, signature=signature, starts=0))


def patients_of(transaction: Transaction, study_uids: Collection[str]) -> list[int]:
    with_exams = select(ExamRow.patient_id).where(ExamRow.study_uid.in_(study_uids))
    return sorted(set(transaction.scalars(with_exams)))


def forget_other_radiotherapy(transaction: Transaction, patient_id: int, study_uids: Collection[str]) -> None:
    """The patient's objects that are in none of these studies."""
    others = delete(RtObjectRow).filter_by(patient_id=patient_id).where(RtObjectRow.study_uid.not_in(study_uids))
    for study_uid in set(transaction.scalars(others.returning(RtObjectRow.study_uid))):
        finish(transaction, study_uid, None)
        patients.mark_changed(transaction, patient_id)
