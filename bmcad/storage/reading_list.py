"""The exams that readers work through, the most urgent first."""

import datetime as dt
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, case, func, select, true, union

from bmcad.storage import corrections, patients
from bmcad.storage.search import Page, on_page, patients_found
from bmcad.storage.states import DeliveryState, ReadingState
from bmcad.storage.store import Transaction
from bmcad.storage.tables import DecisionExamRow, DecisionRow, DeliveryRow, ExamRow, PatientRow, ReadingRow, ReportRow
from bmcad.tracking.history import Patient

TO_READ = (ReadingState.UNREAD, ReadingState.DRAFT, ReadingState.HELD)

_DRAFTED = (
    select(DecisionExamRow.exam_id)
    .join(DecisionRow)
    .where(DecisionRow.sent_at.is_(None), DecisionRow.discarded_at.is_(None))
)
_HELD = select(ReportRow.exam_id).join(DeliveryRow).where(DeliveryRow.state == DeliveryState.HELD)
_STATE = case(
    (ReadingRow.exam_id.in_(_DRAFTED), ReadingState.DRAFT),
    (ReadingRow.exam_id.in_(_HELD), ReadingState.HELD),
    (ReadingRow.reported_at.is_(None), ReadingState.UNREPORTED),
    (ReadingRow.reviewed_by.is_(None), ReadingState.UNREAD),
    else_=ReadingState.REVIEWED,
)


@dataclass(frozen=True)
class Filters:
    """One that is empty lets every exam through."""

    states: tuple[ReadingState, ...] = ()
    category: str = ""
    since: dt.date | None = None
    until: dt.date | None = None
    search: str = ""
    """Words of a name or a patient ID, or the start of an accession number."""
    newest_first: bool = False


@dataclass(frozen=True)
class Entry:
    exam_id: int
    patient: Patient
    date: dt.date | None
    accession: str
    reason: str | None
    """Why it was not analysed."""
    result: dict[str, Any]
    """Of its latest report."""
    state: ReadingState
    drafted_by: list[str]
    reviewed_by: str | None
    reviewed_at: float | None
    report_is_due: bool
    has_proposal: bool
    is_undelivered: bool


def page(transaction: Transaction, filters: Filters, number: int) -> Page[Entry]:
    keys = list(transaction.scalars(on_page(_in_order(filters), number)))
    found = entries(transaction, keys)
    return Page.of([found[key] for key in keys], number)


def first(transaction: Transaction, filters: Filters, other_than: int) -> int | None:
    """Of those that nobody has reviewed."""
    waiting = _in_order(filters).where(ReadingRow.exam_id != other_than, ReadingRow.reviewed_by.is_(None))
    return transaction.scalar(waiting.limit(1))


def counts(transaction: Transaction) -> dict[str, int]:
    counted = select(_STATE.label("state"), func.count()).select_from(ReadingRow).group_by("state")
    return dict.fromkeys(ReadingState, 0) | dict(transaction.execute(counted).all())


def entries(transaction: Transaction, exam_ids: Collection[int]) -> dict[int, Entry]:
    theirs = ReportRow.exam_id.in_(exam_ids)
    reported = select(ReportRow.exam_id, ReportRow.result).where(theirs).order_by(ReportRow.id)
    results = dict(transaction.execute(reported).all())
    failing = select(ReportRow.exam_id).join(DeliveryRow).where(theirs, DeliveryRow.error.is_not(None))
    undelivered = set(transaction.scalars(failing))
    drafted = _DRAFTED.add_columns(DecisionRow.author).where(DecisionExamRow.exam_id.in_(exam_ids))
    authors = transaction.execute(drafted.distinct()).all()
    corrected = {one.exam_id for one in corrections.proposals(transaction, exam_ids)}
    rows = select(ReadingRow, _STATE, ExamRow.accession, ExamRow.reason, PatientRow).select_from(ReadingRow)
    rows = rows.join(ExamRow).join(PatientRow).where(ReadingRow.exam_id.in_(exam_ids))
    return {
        reading.exam_id: Entry(
            exam_id=reading.exam_id,
            patient=patients.from_row(patient),
            date=reading.date,
            accession=accession,
            reason=reason or results.get(reading.exam_id, {}).get("reason"),
            result=results.get(reading.exam_id, {}),
            state=ReadingState(state),
            drafted_by=sorted(author for key, author in authors if key == reading.exam_id),
            reviewed_by=reading.reviewed_by,
            reviewed_at=reading.reviewed_at,
            report_is_due=patient.report_due_at is not None,
            has_proposal=reading.exam_id in corrected,
            is_undelivered=reading.exam_id in undelivered,
        )
        for reading, state, accession, reason, patient in transaction.execute(rows)
    }


def _in_order(filters: Filters) -> Select[int]:
    query = select(ReadingRow.exam_id).where(
        _STATE.in_(filters.states) if filters.states else true(),
        ReadingRow.category == filters.category if filters.category else true(),
        ReadingRow.date >= filters.since if filters.since else true(),
        ReadingRow.date <= filters.until if filters.until else true(),
        _is_found(filters.search) if filters.search else true(),
    )
    query = query if filters.newest_first else query.order_by(ReadingRow.urgency)
    return query.order_by(ReadingRow.date.desc(), ReadingRow.exam_id.desc())


def _is_found(search: str) -> ColumnElement[bool]:
    by_patient = select(ExamRow.id).where(ExamRow.patient_id.in_(patients_found(search)))
    by_accession = select(ExamRow.id).where(ExamRow.accession.istartswith(search, autoescape=True))
    return ReadingRow.exam_id.in_(union(by_patient, by_accession))
