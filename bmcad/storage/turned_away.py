"""A record of the objects and callers that the node did not take."""

import time
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

from sqlalchemy import ColumnElement, delete, func, or_, select, true

from bmcad.storage.search import Page, has_words, on_page
from bmcad.storage.store import Transaction
from bmcad.storage.tables import TurnedAwayRow

ROWS_KEPT = 100_000
DAYS_KEPT = 90
SECONDS_PER_DAY = 86400
SHOWN = 20

type Outcome = Literal["dropped", "refused", "rejected"]
"""An object that was acknowledged and not kept; one that got a failure status; a caller that was not let in."""


@dataclass(frozen=True)
class Notice:
    outcome: Outcome
    what: str
    reason: str
    caller: str
    study_uid: str = ""
    external_id: str = ""
    accession: str = ""
    patient_name: str = ""


@dataclass(frozen=True, kw_only=True)
class Counted(Notice):
    count: int
    last_at: float


def add(transaction: Transaction, counts: Mapping[Notice, int]) -> None:
    for notice, count in counts.items():
        row = transaction.scalar(select(TurnedAwayRow).filter_by(**asdict(notice)))
        row = row or TurnedAwayRow(**asdict(notice), count=0)
        row.count, row.last_at = row.count + count, time.time()
        transaction.add(row)
    newest = transaction.scalar(select(func.max(TurnedAwayRow.id))) or 0
    is_old = TurnedAwayRow.last_at < time.time() - DAYS_KEPT * SECONDS_PER_DAY
    transaction.execute(delete(TurnedAwayRow).where(is_old | (TurnedAwayRow.id <= newest - ROWS_KEPT)))


def totals(transaction: Transaction) -> dict[str, int]:
    sums = select(TurnedAwayRow.outcome, func.sum(TurnedAwayRow.count)).group_by(TurnedAwayRow.outcome)
    return dict.fromkeys(("dropped", "refused", "rejected"), 0) | dict(transaction.execute(sums).all())


def latest(transaction: Transaction, name: str | None = None) -> list[dict[str, Any]]:
    """Of all, or of a study UID, accession number or patient ID. The rows name no patient."""
    columns = (TurnedAwayRow.study_uid, TurnedAwayRow.accession, TurnedAwayRow.external_id)
    matches: ColumnElement[bool] = or_(*(column == name for column in columns)) if name else true()
    rows = select(TurnedAwayRow).where(matches).order_by(TurnedAwayRow.last_at.desc()).limit(None if name else SHOWN)
    keys = ("outcome", "what", "reason", "caller", "study_uid", "count", "last_at")
    return [{key: getattr(row, key) for key in keys} for row in transaction.scalars(rows)]


def page(transaction: Transaction, search: str, number: int) -> Page[Counted]:
    """The latest first, with their patients."""
    named = (TurnedAwayRow.patient_name, TurnedAwayRow.external_id, TurnedAwayRow.accession)
    rows = select(TurnedAwayRow).where(has_words(search, *named) if search else true())
    found = transaction.scalars(on_page(rows.order_by(TurnedAwayRow.last_at.desc()), number))
    return Page.of([Counted(**{one.name: getattr(row, one.name) for one in fields(Counted)}) for row in found], number)


def erase(transaction: Transaction, external_ids: Collection[str], study_uids: Collection[str]) -> bool:
    """Whether there was any."""
    theirs = TurnedAwayRow.external_id.in_(set(external_ids) - {""}) | TurnedAwayRow.study_uid.in_(study_uids)
    return bool(transaction.scalars(delete(TurnedAwayRow).where(theirs).returning(TurnedAwayRow.id)).all())
