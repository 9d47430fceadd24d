"""The reports that were issued: what each said, about whom, and whether it has left."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, select, update

from bmcad.dicom.header import Study
from bmcad.storage.encoding import from_json, to_json
from bmcad.storage.states import DeliveryState
from bmcad.storage.store import Transaction
from bmcad.storage.tables import DeliveryRow, ReportRow

PICTURE = "summary.png"


@dataclass(frozen=True)
class Subject:
    """What a report is about."""

    study: Study
    fingerprint: str
    """Of the analysed images. Empty where there are none, or it is not known."""


@dataclass(frozen=True)
class Report:
    exam_id: int
    subject: Subject | None
    result: dict[str, Any]
    """As result.json, with the keys that it had then."""
    folder: str
    objects: dict[str, Any]
    """By kind: the SOP class, series and instance UIDs."""


@dataclass(frozen=True)
class Sending:
    """One object to one destination."""

    destination: str
    kind: str
    state: str
    error: str | None
    sent_at: float | None


@dataclass(frozen=True)
class IssuedReport(Report):
    id: int
    created_at: float
    sendings: list[Sending]
    is_withdrawn: bool
    released_by: str | None
    released_at: float | None
    lost_files: frozenset[str]

    @property
    def states(self) -> set[str]:
        return {one.state for one in self.sendings}

    @property
    def files(self) -> set[str]:
        picture = set() if self.result["reason"] else {PICTURE}
        return ({f"{kind}.dcm" for kind in self.objects} | picture) - self.lost_files

    @property
    def is_held(self) -> bool:
        return DeliveryState.HELD in self.states

    @property
    def has_left(self) -> bool:
        """It has been sent, or is on its way."""
        return bool(self.states - {DeliveryState.HELD})


def of_exams(transaction: Transaction, exam_ids: Collection[int]) -> list[IssuedReport]:
    """The oldest first."""
    theirs = ReportRow.exam_id.in_(exam_ids)
    sendings: dict[int, list[Sending]] = {}
    for one in transaction.scalars(select(DeliveryRow).join(ReportRow).where(theirs).order_by(DeliveryRow.id)):
        sending = Sending(one.destination, one.kind, one.state, one.error, one.sent_at)
        sendings.setdefault(one.report_id, []).append(sending)
    return [
        IssuedReport(
            exam_id=row.exam_id,
            subject=from_json(Subject, row.subject) if row.subject else None,
            result=row.result,
            folder=row.folder,
            objects=row.objects,
            id=row.id,
            created_at=row.created_at,
            sendings=sendings.get(row.id, []),
            is_withdrawn=row.is_withdrawn,
            released_by=row.released_by,
            released_at=row.released_at,
            lost_files=frozenset(row.lost_files),
        )
        for row in transaction.scalars(select(ReportRow).where(theirs).order_by(ReportRow.id))
    ]


def add(transaction: Transaction, report: Report) -> int:
    row = ReportRow(
        exam_id=report.exam_id,
        subject=report.subject and to_json(report.subject),
        result=report.result,
        folder=report.folder,
        objects=report.objects,
    )
    transaction.add(row)
    transaction.flush()
    return row.id


def lose_files(transaction: Transaction, key: int, names: Collection[str]) -> None:
    """What was still to be sent of them is given up: the report that took this one's place goes instead."""
    row = transaction.get_one(ReportRow, key)
    row.lost_files = sorted({*row.lost_files, *names})
    unsent = update(DeliveryRow).filter_by(report_id=key, state=DeliveryState.PENDING)
    lost = unsent.where(DeliveryRow.kind.in_([name.removesuffix(".dcm") for name in names]))
    transaction.execute(lost.values(state=DeliveryState.GIVEN_UP, error="its stored file was damaged"))


def withdraw(transaction: Transaction, exam_ids: Collection[int]) -> None:
    """None of these exams' reports stands any more, even where the next would say the same."""
    transaction.execute(update(ReportRow).where(ReportRow.exam_id.in_(exam_ids)).values(is_withdrawn=True))


def remove(transaction: Transaction, keys: Collection[int]) -> None:
    transaction.execute(delete(ReportRow).where(ReportRow.id.in_(keys)))
