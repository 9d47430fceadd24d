"""The exams that a reader should look at."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from bmcad.storage import corrections, reports
from bmcad.storage.reports import IssuedReport
from bmcad.storage.search import Found, latest_exams
from bmcad.storage.states import DeliveryState
from bmcad.storage.store import Store
from bmcad.tracking.history import Exam, Patient

PAGE = 100
STATE_NAMES = {
    DeliveryState.HELD: "held",
    DeliveryState.PENDING: "sending",
    DeliveryState.GIVEN_UP: "given up",
    DeliveryState.UNCOMMITTED: "sent",
    DeliveryState.SENT: "sent",
}


class Urgency(IntEnum):
    PROGRESSION = 1
    NEW_LESION = 2
    ROUTINE = 3


@dataclass(frozen=True)
class Row:
    exam: Exam
    patient: Patient
    result: dict[str, Any]
    state: str

    @property
    def category(self) -> str:
        return (self.result.get("response") or {}).get("diameter", "")

    @property
    def urgency(self) -> Urgency:
        if self.category == "PD":
            return Urgency.PROGRESSION
        roles = {lesion["role"] for lesion in self.result.get("lesions", [])}
        return Urgency.NEW_LESION if roles & {"new", "equivocal"} else Urgency.ROUTINE


def worklist(store: Store, search: str = "", page: int = 0) -> tuple[list[Row], bool]:
    """A page of the latest exams, the most urgent first, and whether there are more."""
    with store.read() as transaction:
        found = latest_exams(transaction, search, count=PAGE + 1, skip=page * PAGE)
        keys = [one.exam.id for one in found]
        latest = {report.exam_id: report for report in reports.of_exams(transaction, keys)}
        corrected = {correction.exam_id for correction in corrections.proposals(transaction, keys)}
    rows = []
    for one in found[:PAGE]:
        report = latest.get(one.exam.id) if one.exam.facts else None
        state = _state(one, report, has_proposal=one.exam.id in corrected)
        rows.append(Row(one.exam, one.patient, report.result if report else {}, state))
    return sorted(rows, key=lambda row: row.urgency), len(found) > PAGE


def _state(found: Found, report: IssuedReport | None, has_proposal: bool) -> str:
    if not found.exam.facts:
        return found.exam.status
    if report and report.result["reason"] and not found.report_is_due:
        return "taken out"
    if report is None or found.report_is_due:
        return "updating"
    if has_proposal:
        return "correction"
    return next((name for state, name in STATE_NAMES.items() if state in report.states), "not sent")
