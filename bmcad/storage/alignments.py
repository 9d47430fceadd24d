"""The transform between each exam and the priors that it was tried against."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import delete, or_, select

from bmcad.imaging.other_view import OtherView
from bmcad.imaging.quality import Quality
from bmcad.storage.encoding import from_json, to_json
from bmcad.storage.store import Transaction
from bmcad.storage.tables import AlignmentRow
from bmcad.tracking.history import Alignment


@dataclass(frozen=True)
class _Comparison:
    qualities: tuple[Quality, Quality] | None = None
    views: dict[int, OtherView] = field(default_factory=dict)


def of_exams(transaction: Transaction, exam_ids: Collection[int]) -> dict[tuple[int, int], Alignment]:
    rows = transaction.scalars(select(AlignmentRow).where(AlignmentRow.exam_id.in_(exam_ids)))
    return {(row.exam_id, row.prior_id): _from_row(row) for row in rows}


def _from_row(row: AlignmentRow) -> Alignment:
    comparison = from_json(_Comparison, row.comparison or {})
    return Alignment(
        exam_id=row.exam_id,
        prior_id=row.prior_id,
        matrix=np.array(row.matrix),
        similarity=row.similarity,
        succeeded=row.succeeded,
        is_mirrored=row.is_mirrored,
        contrast_ratios={int(key): ratio for key, ratio in row.contrast_ratios.items()},
        qualities=comparison.qualities,
        views=comparison.views,
    )


def save(transaction: Transaction, alignment: Alignment) -> None:
    row = AlignmentRow(
        exam_id=alignment.exam_id,
        prior_id=alignment.prior_id,
        matrix=alignment.matrix.tolist(),
        similarity=alignment.similarity,
        succeeded=alignment.succeeded,
        is_mirrored=alignment.is_mirrored,
        comparison=to_json(_Comparison(alignment.qualities, alignment.views)),
        contrast_ratios={str(key): ratio for key, ratio in alignment.contrast_ratios.items()},
    )
    transaction.merge(row)


def forget(transaction: Transaction, exam_id: int) -> None:
    either = or_(AlignmentRow.exam_id == exam_id, AlignmentRow.prior_id == exam_id)
    transaction.execute(delete(AlignmentRow).where(either))
