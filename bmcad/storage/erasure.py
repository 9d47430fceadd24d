"""The rows that erasing a patient finds and deletes."""

from collections.abc import Collection

from sqlalchemy import delete, exists, select

from bmcad.storage import decisions
from bmcad.storage.store import Transaction
from bmcad.storage.tables import ExamRow, JobRow, PatientRow, ReportRow, RtObjectRow


def studies_of(transaction: Transaction, patient_id: int | None, external_id: str) -> list[str]:
    """The patient's own, and those with their ID that are not yet filed."""
    filed = select(ExamRow.study_uid)
    unfiled = select(JobRow.study_uid).where(JobRow.external_id == external_id, JobRow.study_uid.not_in(filed))
    planned = (
        select(RtObjectRow.study_uid).filter_by(patient_id=patient_id or 0).where(RtObjectRow.study_uid.not_in(filed))
    )
    return [
        uid
        for query in (filed.filter_by(patient_id=patient_id), unfiled, planned)
        for uid in transaction.scalars(query)
    ]


def exams_moved_from(transaction: Transaction, external_id: str) -> list[int]:
    """Those that were reported under the ID, and now have another."""
    named = ReportRow.subject["study", "identity", "patient_id"].as_string() == external_id
    moved = select(ExamRow.id).join(ReportRow).where(named, ExamRow.external_id != external_id)
    return list(transaction.scalars(moved.distinct()))


def former_ids(transaction: Transaction, patient_id: int | None) -> set[str]:
    """Every ID under which the patient's exams were reported."""
    named = select(ReportRow.subject["study", "identity", "patient_id"].as_string())
    return set(transaction.scalars(named.join_from(ReportRow, ExamRow).where(ExamRow.patient_id == patient_id)))


def erase_emptied_records(transaction: Transaction, external_ids: Collection[str]) -> None:
    """A merge can leave a record with a name and no exam."""
    has_exams = exists().where(ExamRow.patient_id == PatientRow.id) | exists().where(
        RtObjectRow.patient_id == PatientRow.id
    )
    emptied = select(PatientRow.id).where(PatientRow.external_id.in_(external_ids), ~has_exams)
    for patient_id in list(transaction.scalars(emptied.filter_by(joined_to=None))):
        erase(transaction, patient_id, ())


def erase(transaction: Transaction, patient_id: int | None, study_uids: Collection[str]) -> None:
    transaction.execute(delete(JobRow).where(JobRow.study_uid.in_(study_uids)))
    transaction.execute(delete(RtObjectRow).where(RtObjectRow.study_uid.in_(study_uids)))
    if patient_id:
        decisions.hand_over(transaction, patient_id)
        transaction.execute(
            delete(PatientRow).where((PatientRow.id == patient_id) | (PatientRow.joined_to == patient_id))
        )
