"""Who did what, and when. An event is written in the transaction of the act itself, and never changed."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Select, select, true

from bmcad.storage import patients
from bmcad.storage.search import Page, on_page, patients_found
from bmcad.storage.store import Store, Transaction
from bmcad.storage.tables import AuditRow, PatientRow
from bmcad.tracking.history import Patient

ROWS_AT_ONCE = 2000


class Action(StrEnum):
    LOGIN = "login"
    FAILED_LOGIN = "failed login"
    LOGOUT = "logout"
    VIEW = "view"
    DECISION = "decision"
    DISCARD = "discard"
    SEND = "send"
    AGREE = "agree"
    RELEASE = "release"
    EXPORT = "export"
    ERASURE = "erasure"
    ACCOUNT = "account"
    QUEUE = "queue"


@dataclass(frozen=True)
class Event:
    id: int
    at: float
    actor: str
    action: str
    detail: str
    patient_id: int | None
    patient: Patient | None
    """None too once the record is erased."""


@dataclass(frozen=True)
class Filters:
    actor: str = ""
    action: str = ""
    patient: str = ""
    """Words of a name or an ID, or `record:N`."""
    since: dt.date | None = None
    until: dt.date | None = None


def record(
    transaction: Transaction, actor: str, action: Action, detail: str = "", patient_id: int | None = None
) -> None:
    """`detail` gives the numbers of rows, and nothing of a patient's own: erasure does not reach it."""
    transaction.add(AuditRow(actor=actor, action=action, detail=detail, patient_id=patient_id))


def note(store: Store, actor: str, action: Action, detail: str = "", patient_id: int | None = None) -> None:
    """For an act that changes nothing else."""
    with store.write() as transaction:
        record(transaction, actor, action, detail, patient_id)


def page(transaction: Transaction, filters: Filters, number: int) -> Page[Event]:
    """The latest first."""
    return Page.of(_events(transaction, on_page(_matching(filters).order_by(AuditRow.id.desc()), number)), number)


def every(store: Store, filters: Filters) -> Iterator[Event]:
    """The oldest first, a few thousand to a transaction."""
    last = 0
    while True:
        later = _matching(filters).where(AuditRow.id > last).order_by(AuditRow.id).limit(ROWS_AT_ONCE)
        with store.read() as transaction:
            events = _events(transaction, later)
        yield from events
        if len(events) < ROWS_AT_ONCE:
            return
        last = events[-1].id


def _events(transaction: Transaction, query: Select[AuditRow]) -> list[Event]:
    rows = transaction.scalars(query).all()
    named = select(PatientRow).where(PatientRow.id.in_({row.patient_id for row in rows}))
    known: dict[int | None, Patient] = {one.id: patients.from_row(one) for one in transaction.scalars(named)}
    return [
        Event(row.id, row.at, row.actor, row.action, row.detail, row.patient_id, known.get(row.patient_id))
        for row in rows
    ]


def _matching(filters: Filters) -> Select[AuditRow]:
    query = select(AuditRow).where(
        AuditRow.actor.in_([filters.actor, filters.actor.lower()]) if filters.actor else true(),
        AuditRow.action == filters.action if filters.action else true(),
        AuditRow.at >= dt.datetime.combine(filters.since, dt.time.min).timestamp() if filters.since else true(),
        AuditRow.at <= dt.datetime.combine(filters.until, dt.time.max).timestamp() if filters.until else true(),
    )
    if not filters.patient:
        return query
    if number := patients.record_number(filters.patient):
        return query.where(AuditRow.patient_id == number)
    holders = patients_found(filters.patient).cte()
    joined = select(PatientRow.id).where(PatientRow.joined_to.in_(select(holders)))
    return query.where(AuditRow.patient_id.in_(select(holders).union(joined)))
