"""How many exams came on each of the last days, and how long they took. It names no patient."""

import datetime as dt
from dataclasses import dataclass
from statistics import median

from sqlalchemy import func, select

from bmcad.storage.store import Transaction
from bmcad.storage.tables import DeliveryRow, ReadingRow, ReportRow

STAGES = ("reported", "stored", "reviewed")
"""An exam's first report was written; the first of its objects was stored at a destination; a reader finished it."""


@dataclass(frozen=True)
class Day:
    date: dt.date
    arrived: int
    reached: dict[str, int]
    """By stage: how many of that day's exams have reached it."""
    median_seconds: dict[str, float | None]
    """By stage, from the last image."""


def last_days(transaction: Transaction, count: int) -> list[Day]:
    """Today first, in the node's time zone."""
    dates = [dt.date.today() - dt.timedelta(ago) for ago in range(count)]
    stored_at = select(func.min(DeliveryRow.sent_at)).join(ReportRow).where(ReportRow.exam_id == ReadingRow.exam_id)
    exams = select(ReadingRow.arrived_at, ReadingRow.reported_at, stored_at.scalar_subquery(), ReadingRow.reviewed_at)
    start = dt.datetime.combine(dates[-1], dt.time.min).timestamp()
    waits: dict[dt.date, list[dict[str, float]]] = {}
    for arrived_at, *moments in transaction.execute(exams.where(ReadingRow.arrived_at >= start)):
        reached = {stage: moment - arrived_at for stage, moment in zip(STAGES, moments, strict=True) if moment}
        waits.setdefault(dt.date.fromtimestamp(arrived_at), []).append(reached)
    return [_day(date, waits.get(date, [])) for date in dates]


def _day(date: dt.date, waits: list[dict[str, float]]) -> Day:
    by_stage = [(stage, [one[stage] for one in waits if stage in one]) for stage in STAGES]
    return Day(
        date=date,
        arrived=len(waits),
        reached={stage: len(seconds) for stage, seconds in by_stage},
        median_seconds={stage: median(seconds) if seconds else None for stage, seconds in by_stage},
    )
