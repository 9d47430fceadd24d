"""The rows that erasing a patient finds and deletes."""

from collections.abc import Collection

from sqlalchemy import delete, select

from bmcad.storage import decisions
from bmcad.storage.store import Transaction
from bmcad.storage.tables import ExamRow, JobRow, PatientRow, ReportRow


def studies_of(transaction: Transaction, patient_id: int | None, external_id: str) -> list[str]:
    """The patient's own, and those with their ID that are not yet filed."""
    filed = select(ExamRow.study_uid)
    unfiled = select(JobRow.study_uid).where(JobRow.external_id == external_id, JobRow.study_uid.not_in(filed))
    return [*transaction.scalars(filed.filter_by(patient_id=patient_id)), *transaction.scalars(unfiled)]


def exams_moved_from(transaction: Transaction, external_id: str) -> list[int]:
    """Those that were reported under the ID, and now have another."""
    named = ReportRow.subject["study", "identity", "patient_id"].as_string() == external_id
    moved = select(ExamRow.id).join(ReportRow).join(PatientRow).where(named, PatientRow.external_id != external_id)
    return list(transaction.scalars(moved.distinct()))


def erase(transaction: Transaction, patient_id: int | None, study_uids: Collection[str]) -> None:
    transaction.execute(delete(JobRow).where(JobRow.study_uid.in_(study_uids)))
    if patient_id:
        decisions.hand_over(transaction, patient_id)
        transaction.execute(delete(PatientRow).filter_by(id=patient_id))
