"""The exams that a reader should look at."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select, union
from sqlalchemy.orm import joinedload

from bmcad.storage.store import Store
from bmcad.storage.tables import Correction, Delivery, DeliveryState, Exam, ExamStatus, Patient, Report

PAGE = 100


@dataclass(frozen=True)
class Row:
    exam: Exam
    result: dict[str, Any]
    state: str

    @property
    def category(self) -> str:
        return (self.result.get("response") or {}).get("diameter", "")

    @property
    def urgency(self) -> int:
        roles = {lesion["role"] for lesion in self.result.get("lesions", [])}
        return 2 if self.category == "PD" else int(not roles.isdisjoint({"new", "equivocal"}))


def worklist(store: Store, search: str = "", page: int = 0) -> tuple[list[Row], bool]:
    """A page of the latest exams, progression and new lesions first, and whether there are more.

    `search` is the start of a patient ID or an accession number.
    """
    query = select(Exam).options(joinedload(Exam.patient)).order_by(Exam.updated_at.desc())
    if search:
        starts = [(start, start + "\U0010ffff") for start in {search, search.upper()}]
        by_id = (select(Exam.id).join(Patient).where(Patient.external_id.between(*start)) for start in starts)
        query = query.where(
            Exam.id.in_(union(*by_id, *(select(Exam.id).where(Exam.accession.between(*start)) for start in starts)))
        )
    with store.read() as session:
        exams = list(session.scalars(query.limit(PAGE + 1).offset(page * PAGE)))
        keys = [exam.id for exam in exams]
        latest = select(func.max(Report.id)).where(Report.exam_id.in_(keys)).group_by(Report.exam_id)
        reports = {report.exam_id: report for report in session.scalars(select(Report).where(Report.id.in_(latest)))}
        posted = select(Delivery.report_id, Delivery.state).where(
            Delivery.report_id.in_([one.id for one in reports.values()])
        )
        deliveries = {tuple(row) for row in session.execute(posted)}
        corrected = set(
            session.scalars(select(Correction.exam_id).filter_by(settled_by=None).where(Correction.exam_id.in_(keys)))
        )

    def row(exam: Exam) -> Row:
        report = reports.get(exam.id)
        if exam.status != ExamStatus.ANALYZED:
            return Row(exam, {}, exam.status)
        if report is None or exam.patient.report_due_at is not None:
            return Row(exam, report.result if report else {}, "updating")
        names = {DeliveryState.HELD: "held", DeliveryState.PENDING: "sending", DeliveryState.SENT: "sent"}
        state = next((name for value, name in names.items() if (report.id, value) in deliveries), "not sent")
        return Row(exam, report.result, "correction" if exam.id in corrected else state)

    return sorted(map(row, exams[:PAGE]), key=lambda one: -one.urgency), len(exams) > PAGE
