"""Callers' requests for storage commitment, kept until they are answered."""

import time
from dataclasses import dataclass

from sqlalchemy import delete, func, select

from bmcad.storage.store import Transaction
from bmcad.storage.tables import CommitmentRow

RETRY_SECONDS = 30


@dataclass(frozen=True)
class Commitment:
    id: int
    caller: str
    transaction_uid: str
    instances: list[tuple[str, str]]
    asked_at: float


def add(transaction: Transaction, caller: str, transaction_uid: str, instances: list[tuple[str, str]]) -> Commitment:
    """It is due only once the first try, which the caller of this makes, has had its time."""
    row = CommitmentRow(
        caller=caller, transaction_uid=transaction_uid, instances=instances, due_at=time.time() + RETRY_SECONDS
    )
    transaction.add(row)
    transaction.flush()
    return _from_row(row)


def count(transaction: Transaction) -> int:
    return transaction.scalar(select(func.count(CommitmentRow.id))) or 0


def next_due(transaction: Transaction) -> Commitment | None:
    due = select(CommitmentRow).where(CommitmentRow.due_at <= time.time())
    row = transaction.scalar(due.order_by(CommitmentRow.due_at).limit(1))
    return _from_row(row) if row else None


def put_off(transaction: Transaction, key: int) -> None:
    """Each wait is as long as all those before it."""
    if row := transaction.get(CommitmentRow, key):
        row.due_at = time.time() + max(time.time() - row.asked_at, RETRY_SECONDS)


def remove(transaction: Transaction, key: int) -> None:
    transaction.execute(delete(CommitmentRow).filter_by(id=key))


def _from_row(row: CommitmentRow) -> Commitment:
    instances = [(class_uid, instance_uid) for class_uid, instance_uid in row.instances]
    return Commitment(row.id, row.caller, row.transaction_uid, instances, row.asked_at)
