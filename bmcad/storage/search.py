"""The latest exams of all patients, or of those that a search finds."""

from dataclasses import dataclass

from sqlalchemy import select, union
from sqlalchemy.orm import joinedload

from bmcad.storage import exams, patients
from bmcad.storage.store import Transaction
from bmcad.storage.tables import ExamRow, PatientRow
from bmcad.tracking.history import Exam, Patient

LAST_CHARACTER = "\U0010ffff"


@dataclass(frozen=True)
class Found:
    exam: Exam
    patient: Patient
    report_is_due: bool


def latest_exams(transaction: Transaction, search: str, count: int, skip: int) -> list[Found]:
    """`search` is the start of a patient ID or an accession number."""
    query = select(ExamRow).options(joinedload(ExamRow.patient)).order_by(ExamRow.updated_at.desc())
    if search:
        # Unlike LIKE, a range uses the index and gives no character a meaning.
        ranges = [(start, start + LAST_CHARACTER) for start in {search, search.upper()}]
        by_id = (select(ExamRow.id).join(PatientRow).where(PatientRow.external_id.between(*one)) for one in ranges)
        by_accession = (select(ExamRow.id).where(ExamRow.accession.between(*one)) for one in ranges)
        query = query.where(ExamRow.id.in_(union(*by_id, *by_accession)))
    return [
        Found(exams.from_row(row), patients.from_row(row.patient), row.patient.report_due_at is not None)
        for row in transaction.scalars(query.limit(count).offset(skip))
    ]
