"""SEGs that came back from a viewer. Each is a proposal until someone accepts or dismisses it."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import select, update

from bmcad.errors import BmcadError
from bmcad.storage.store import Transaction
from bmcad.storage.tables import CorrectionRow


@dataclass(frozen=True)
class Correction:
    id: int
    exam_id: int
    file: str
    description: str
    received_at: float
    settled_by: str | None


def get(transaction: Transaction, key: int) -> Correction:
    row = transaction.get(CorrectionRow, key)
    if row is None:
        raise BmcadError("there is no such correction")
    return _from_row(row)


def of_exams(transaction: Transaction, exam_ids: Collection[int]) -> list[Correction]:
    rows = select(CorrectionRow).where(CorrectionRow.exam_id.in_(exam_ids)).order_by(CorrectionRow.id)
    return [_from_row(row) for row in transaction.scalars(rows)]


def proposals(transaction: Transaction, exam_ids: Collection[int]) -> list[Correction]:
    return [one for one in of_exams(transaction, exam_ids) if not one.settled_by]


def add(transaction: Transaction, exam_id: int, file: str, description: str) -> None:
    transaction.add(CorrectionRow(exam_id=exam_id, file=file, description=description))


def settle(transaction: Transaction, key: int, author: str | None) -> None:
    """With no author it is a proposal again."""
    transaction.execute(update(CorrectionRow).filter_by(id=key).values(settled_by=author))


def _from_row(row: CorrectionRow) -> Correction:
    return Correction(row.id, row.exam_id, row.file, row.description, row.received_at, row.settled_by)
