"""Each exam's place on the reading list, and who has reviewed its report."""

import time
from typing import Any

from sqlalchemy import select, update

from bmcad.storage.states import Urgency
from bmcad.storage.store import Transaction
from bmcad.storage.tables import ExamRow, JobRow, PatientRow, ReadingRow, ReportRow


def enter(transaction: Transaction, exam: ExamRow) -> None:
    reading = transaction.get(ReadingRow, exam.id)
    if reading is None:
        last_image_at = transaction.scalar(select(JobRow.images_since).filter_by(study_uid=exam.study_uid))
        reading = ReadingRow(exam_id=exam.id, arrived_at=last_image_at or time.time(), urgency=Urgency.ROUTINE)
    reading.date = exam.date
    transaction.add(reading)


def follow_report(transaction: Transaction, exam_id: int, patient_id: int) -> None:
    """The exam has another report. It is unread again, unless readers' own decisions are all that changed."""
    latest = select(ReportRow.result).filter_by(exam_id=exam_id).order_by(ReportRow.id.desc())
    result, reading = transaction.scalars(latest.limit(1)).one(), transaction.get_one(ReadingRow, exam_id)
    reading.reported_at = reading.reported_at or time.time()
    reading.category = (result.get("response") or {}).get("diameter", "")
    reading.urgency = _urgency(reading.category, result.get("lesions", []))
    patient = transaction.get_one(PatientRow, patient_id)
    if patient.decided_revision != patient.revision:
        reading.reviewed_by = reading.reviewed_at = None


def mark_reviewed(transaction: Transaction, exam_id: int, author: str) -> None:
    reviewed = update(ReadingRow).filter_by(exam_id=exam_id)
    transaction.execute(reviewed.values(reviewed_by=author, reviewed_at=time.time()))


def _urgency(category: str, lesions: list[dict[str, Any]]) -> Urgency:
    words = {lesion.get(key) for lesion in lesions for key in ("role", "change")}
    if category == "PD":
        return Urgency.PROGRESSION
    if words & {"new", "equivocal", "reappeared"}:
        return Urgency.NEW_LESION
    return Urgency.GROWTH if "growing" in words else Urgency.ROUTINE
