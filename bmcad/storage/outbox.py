"""The outbox: one row for each object and destination, retried until it is stored."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Select, Update, delete, select, update

from bmcad.config import Destination
from bmcad.storage.states import DeliveryState
from bmcad.storage.store import Transaction
from bmcad.storage.tables import DeliveryRow, ExamRow, ReportRow

MAX_RETRY_SECONDS = 600
MAX_DOUBLINGS = 20
BATCH = 40
AT_DESTINATION = (DeliveryState.UNCOMMITTED, DeliveryState.SENT)
WAITING = (DeliveryState.PENDING, DeliveryState.UNCOMMITTED)


@dataclass(frozen=True)
class Delivery:
    id: int
    report_id: int
    kind: str
    error: str | None
    study_uid: str
    folder: str


def post(
    transaction: Transaction, report_id: int, kinds: Collection[str], destinations: Sequence[Destination], hold: bool
) -> None:
    state = DeliveryState.HELD if hold else DeliveryState.PENDING
    transaction.add_all(
        DeliveryRow(report_id=report_id, destination=destination.name, kind=kind, state=state)
        for destination in destinations
        for kind in kinds
        if kind in destination.objects
    )


def drop_held(transaction: Transaction, exam_id: int) -> None:
    """A newer report takes the place of those that are still held."""
    reports = select(ReportRow.id).filter_by(exam_id=exam_id)
    held = delete(DeliveryRow).filter_by(state=DeliveryState.HELD)
    transaction.execute(held.where(DeliveryRow.report_id.in_(reports)))


def withdraw(transaction: Transaction, exam_id: int) -> None:
    """Drop what has not gone out yet, because it names the wrong patient."""
    reports = select(ReportRow.id).filter_by(exam_id=exam_id)
    unsent = delete(DeliveryRow).where(DeliveryRow.report_id.in_(reports), DeliveryRow.state.not_in(AT_DESTINATION))
    withdrawn = transaction.scalars(unsent.returning(DeliveryRow.report_id)).all()
    transaction.execute(update(ReportRow).where(ReportRow.id.in_(withdrawn)).values(is_withdrawn=True))


def release(transaction: Transaction, report_id: int, author: str) -> None:
    held = update(DeliveryRow).filter_by(report_id=report_id, state=DeliveryState.HELD)
    transaction.execute(held.values(state=DeliveryState.PENDING, due_at=time.time()))
    transaction.execute(update(ReportRow).filter_by(id=report_id).values(released_by=author, released_at=time.time()))


def due(transaction: Transaction, destination: str, last_kinds: Collection[str] = ()) -> list[Delivery]:
    """Oldest first, but those of `last_kinds` after the rest. An amended object waits for the one that it replaces."""
    pending = select(DeliveryRow, ExamRow.study_uid, ReportRow.folder).select_from(DeliveryRow)
    pending = pending.filter_by(destination=destination, state=DeliveryState.PENDING).join(ReportRow).join(ExamRow)
    ready: list[Delivery] = []
    ahead = set()
    for row, study_uid, folder in transaction.execute(pending.order_by(DeliveryRow.id)):
        if (study_uid, row.kind) not in ahead and row.due_at <= time.time():
            ready.append(Delivery(row.id, row.report_id, row.kind, row.error, study_uid, folder))
        ahead.add((study_uid, row.kind))
    return sorted(ready, key=lambda delivery: delivery.kind in last_kinds)[:BATCH]


def record_stored(transaction: Transaction, key: int, class_uid: str, uncommitted_uids: list[str]) -> None:
    if delivery := transaction.get(DeliveryRow, key):
        delivery.state = DeliveryState.UNCOMMITTED if uncommitted_uids else DeliveryState.SENT
        delivery.stored_class_uid, delivery.uncommitted_uids = class_uid, uncommitted_uids
        delivery.error, delivery.sent_at, delivery.due_at = None, time.time(), time.time()


def record_failure(transaction: Transaction, key: int, error: str, retry_seconds: float) -> None:
    if delivery := transaction.get(DeliveryRow, key):
        _put_off(delivery, error, retry_seconds)


def _put_off(delivery: DeliveryRow, error: str, retry_seconds: float) -> None:
    wait_seconds = retry_seconds * 2 ** min(delivery.attempts, MAX_DOUBLINGS)
    delivery.error, delivery.due_at = error, time.time() + min(wait_seconds, MAX_RETRY_SECONDS)
    delivery.attempts += 1


def take_uncommitted(transaction: Transaction, destination: str) -> dict[int, list[tuple[str, str]]]:
    """Those that it is time to ask about, as the class and instances that were stored. Each is due again later."""
    rows = transaction.scalars(_uncommitted(destination).limit(BATCH)).all()
    for row in rows:
        row.due_at = time.time() + MAX_RETRY_SECONDS
    return {row.id: [(row.stored_class_uid or "", uid) for uid in row.uncommitted_uids] for row in rows}


def has_uncommitted_due(transaction: Transaction, destination: str) -> bool:
    return transaction.scalar(_uncommitted(destination).limit(1)) is not None


def _uncommitted(destination: str) -> Select[DeliveryRow]:
    waiting = select(DeliveryRow).filter_by(destination=destination, state=DeliveryState.UNCOMMITTED)
    return waiting.where(DeliveryRow.due_at <= time.time())


def record_commitment(
    transaction: Transaction, destination: Destination, committed: Collection[str], errors: Mapping[str, str]
) -> None:
    """By instance UID. What the destination does not commit to is sent again."""
    asked = select(DeliveryRow).filter_by(destination=destination.name, state=DeliveryState.UNCOMMITTED)
    for delivery in transaction.scalars(asked):
        if error := next((errors[uid] for uid in delivery.uncommitted_uids if uid in errors), None):
            delivery.state = DeliveryState.PENDING
            _put_off(delivery, error, destination.retry_seconds)
            continue
        delivery.uncommitted_uids = [uid for uid in delivery.uncommitted_uids if uid not in committed]
        if not delivery.uncommitted_uids:
            delivery.state, delivery.error = DeliveryState.SENT, None


def retry_now(transaction: Transaction, report_id: int | None = None) -> None:
    waiting = update(DeliveryRow).where(DeliveryRow.state.in_(WAITING))
    waiting = waiting.filter_by(report_id=report_id) if report_id else waiting
    transaction.execute(waiting.values(due_at=time.time(), attempts=0, error=None))


def give_up(transaction: Transaction, keys: Collection[int], destination: str | None, author: str) -> int:
    """Those named, and all that wait for the destination. Returns how many there were."""
    waiting = _named(keys, destination).where(DeliveryRow.state.in_(WAITING))
    given_up = waiting.values(state=DeliveryState.GIVEN_UP, given_up_by=author)
    return len(transaction.scalars(given_up.returning(DeliveryRow.id)).all())


def take_up_again(transaction: Transaction, keys: Collection[int], destination: str | None) -> int:
    given_up = _named(keys, destination).filter_by(state=DeliveryState.GIVEN_UP).where(DeliveryRow.given_up_by > "")
    again = given_up.values(state=DeliveryState.PENDING, given_up_by=None, due_at=time.time(), attempts=0)
    return len(transaction.scalars(again.returning(DeliveryRow.id)).all())


def _named(keys: Collection[int], destination: str | None) -> Update:
    return update(DeliveryRow).where(DeliveryRow.id.in_(keys) | (DeliveryRow.destination == destination))
