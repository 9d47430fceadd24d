"""The outbox: one row for each object and destination, retried until it is stored."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select, update

from bmcad.config import Destination
from bmcad.storage.states import DeliveryState
from bmcad.storage.store import Transaction
from bmcad.storage.tables import DeliveryRow, ExamRow, ReportRow

MAX_RETRY_SECONDS = 600
MAX_DOUBLINGS = 20
BATCH = 40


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
    unsent = delete(DeliveryRow).where(DeliveryRow.report_id.in_(reports), DeliveryRow.state != DeliveryState.SENT)
    withdrawn = transaction.scalars(unsent.returning(DeliveryRow.report_id)).all()
    transaction.execute(update(ReportRow).where(ReportRow.id.in_(withdrawn)).values(is_withdrawn=True))


def release(transaction: Transaction, patient_id: int, author: str) -> int:
    """Let the patient's held reports go out. Returns how many there were."""
    held = select(DeliveryRow).filter_by(state=DeliveryState.HELD).join(ReportRow).join(ExamRow)
    deliveries = transaction.scalars(held.where(ExamRow.patient_id == patient_id)).all()
    for delivery in deliveries:
        delivery.state, delivery.due_at = DeliveryState.PENDING, time.time()
        delivery.report.released_by, delivery.report.released_at = author, time.time()
    return len({delivery.report_id for delivery in deliveries})


def due(transaction: Transaction, destination: str) -> list[Delivery]:
    """Oldest first. An amended object waits for the one that it replaces."""
    pending = select(DeliveryRow, ExamRow.study_uid, ReportRow.folder).select_from(DeliveryRow)
    pending = pending.filter_by(destination=destination, state=DeliveryState.PENDING).join(ReportRow).join(ExamRow)
    ready: list[Delivery] = []
    ahead = set()
    for row, study_uid, folder in transaction.execute(pending.order_by(DeliveryRow.id)):
        if (study_uid, row.kind) not in ahead and row.due_at <= time.time():
            ready.append(Delivery(row.id, row.report_id, row.kind, row.error, study_uid, folder))
        ahead.add((study_uid, row.kind))
    return ready[:BATCH]


def record(transaction: Transaction, key: int, error: str | None, retry_seconds: float) -> None:
    if delivery := transaction.get(DeliveryRow, key):
        delivery.error = error
        if error is None:
            delivery.state, delivery.sent_at = DeliveryState.SENT, time.time()
        else:
            wait_seconds = retry_seconds * 2 ** min(delivery.attempts, MAX_DOUBLINGS)
            delivery.due_at = time.time() + min(wait_seconds, MAX_RETRY_SECONDS)
        delivery.attempts += 1


def retry_now(transaction: Transaction) -> None:
    pending = update(DeliveryRow).filter_by(state=DeliveryState.PENDING)
    transaction.execute(pending.values(due_at=time.time(), attempts=0))
