"""The outbox: one row for each object and destination, retried until it is stored."""

import time
from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, joinedload

from bmcad.config import Destination
from bmcad.storage.tables import Delivery, DeliveryState, Report

MAX_RETRY_SECONDS = 600
BATCH = 40


def post(session: Session, report: Report, destinations: Sequence[Destination], hold: bool) -> None:
    state = DeliveryState.HELD if hold else DeliveryState.PENDING
    for destination in destinations:
        for kind in report.objects:
            if kind in destination.objects:
                session.add(Delivery(report=report, destination=destination.name, kind=kind, state=state))


def withdraw(session: Session, exam_id: int) -> None:
    """Drop what has not gone out yet, because it names the wrong patient."""
    reports = select(Report.id).filter_by(exam_id=exam_id)
    session.execute(delete(Delivery).where(Delivery.report_id.in_(reports), Delivery.state != DeliveryState.SENT))


def due(session: Session, destination: str) -> list[Delivery]:
    """Oldest first. An amended object waits for the one that it replaces."""
    pending = select(Delivery).filter_by(destination=destination, state=DeliveryState.PENDING)
    ready, ahead = [], set()
    rows = pending.join(Delivery.report).with_only_columns(Delivery.id, Delivery.due_at, Delivery.kind, Report.exam_id)
    for key, due_at, kind, exam_id in session.execute(rows.order_by(Delivery.id)):
        if (exam_id, kind) not in ahead and due_at <= time.time():
            ready.append(key)
        ahead.add((exam_id, kind))
    whole = joinedload(Delivery.report).joinedload(Report.exam)
    return list(
        session.scalars(select(Delivery).where(Delivery.id.in_(ready[:BATCH])).options(whole).order_by(Delivery.id))
    )


def record(session: Session, key: int, error: str | None, retry_seconds: float) -> None:
    if delivery := session.get(Delivery, key):
        delivery.error = error
        if error is None:
            delivery.state, delivery.sent_at = DeliveryState.SENT, time.time()
        else:
            delivery.due_at = time.time() + min(retry_seconds * 2 ** min(delivery.attempts, 20), MAX_RETRY_SECONDS)
        delivery.attempts += 1
