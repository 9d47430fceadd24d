"""Outlines: their measures, and their level sets."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete, select, update

from bmcad.imaging.volume import Volume
from bmcad.storage.encoding import from_json, pack_level_set, to_json, unpack_volume
from bmcad.storage.store import Transaction
from bmcad.storage.tables import OutlineRow
from bmcad.tracking.history import StoredOutline
from bmcad.tracking.outline import Outline


def of_exams(transaction: Transaction, exam_ids: Collection[int]) -> dict[int, StoredOutline]:
    rows = transaction.scalars(select(OutlineRow).where(OutlineRow.exam_id.in_(exam_ids)).order_by(OutlineRow.id))
    return {
        row.id: StoredOutline(
            exam_id=row.exam_id,
            outline=from_json(Outline, row.measures),
            by_reader=row.by_reader,
            decision_id=row.decision_id,
            lesion_number=row.lesion_number,
            remeasured_by=row.remeasured_by,
        )
        for row in rows
    }


def level_sets(transaction: Transaction, keys: Iterable[int]) -> dict[int, Volume]:
    rows = transaction.execute(select(OutlineRow.id, OutlineRow.level_set).where(OutlineRow.id.in_(list(keys))))
    return {key: unpack_volume(content) for key, content in rows}


def add(transaction: Transaction, stored: StoredOutline, level_set: Volume) -> None:
    row = OutlineRow(
        exam_id=stored.exam_id,
        measures=to_json(stored.outline),
        level_set=pack_level_set(level_set),
        by_reader=stored.by_reader,
        decision_id=stored.decision_id,
        lesion_number=stored.lesion_number,
        remeasured_by=stored.remeasured_by,
    )
    transaction.add(row)


def redraw(transaction: Transaction, key: int, outline: Outline, level_set: Volume) -> None:
    values = {"measures": to_json(outline), "level_set": pack_level_set(level_set)}
    transaction.execute(update(OutlineRow).filter_by(id=key).values(values))


def set_measures(transaction: Transaction, key: int, outline: Outline) -> None:
    transaction.execute(update(OutlineRow).filter_by(id=key).values(measures=to_json(outline)))


def remove_those_by_models(transaction: Transaction, exam_id: int) -> None:
    transaction.execute(delete(OutlineRow).filter_by(exam_id=exam_id, by_reader=False))
