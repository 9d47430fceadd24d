"""The transform between each exam and the priors that it was tried against."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import delete, or_, select

from bmcad.storage.store import Transaction
from bmcad.storage.tables import AlignmentRow
from bmcad.tracking.history import Alignment


def of_exams(transaction: Transaction, exam_ids: Collection[int]) -> dict[tuple[int, int], Alignment]:
    return {
        (row.exam_id, row.prior_id): Alignment(
            exam_id=row.exam_id,
            prior_id=row.prior_id,
            matrix=np.array(row.matrix),
            similarity=row.similarity,
            succeeded=row.succeeded,
            contrast_ratios={int(key): ratio for key, ratio in row.contrast_ratios.items()},
        )
        for row in transaction.scalars(select(AlignmentRow).where(AlignmentRow.exam_id.in_(exam_ids)))
    }


def save(transaction: Transaction, alignment: Alignment) -> None:
    row = AlignmentRow(
        exam_id=alignment.exam_id,
        prior_id=alignment.prior_id,
        matrix=alignment.matrix.tolist(),
        similarity=alignment.similarity,
        succeeded=alignment.succeeded,
        contrast_ratios={str(key): ratio for key, ratio in alignment.contrast_ratios.items()},
    )
    transaction.merge(row)


def forget(transaction: Transaction, exam_id: int) -> None:
    either = or_(AlignmentRow.exam_id == exam_id, AlignmentRow.prior_id == exam_id)
    transaction.execute(delete(AlignmentRow).where(either))
