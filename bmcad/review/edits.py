"""What a reader does to one exam's outlines in the viewer. Each act is one decision, and returns its number."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from bmcad import limits
from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.imaging.components import LEVEL_SET_MARGIN, components
from bmcad.imaging.outline import outline_at
from bmcad.imaging.volume import Point, Volume
from bmcad.rano.model import naming
from bmcad.reporting.words import number_of
from bmcad.review.draft import check_unchanged
from bmcad.review.outlining import Drawn, Outlining
from bmcad.storage import outlines
from bmcad.storage.heads import load_head
from bmcad.storage.store import Store
from bmcad.tracking.history import Exam
from bmcad.tracking.outline import Axis

SPECK_MM3, SPECK_SHARE = 4, 0.1
"""What the eraser leaves under both this volume and this share of the largest part is no outline."""
SHORTEST_AXIS_MM = 0.5
AXIS_REACH_MM = 15
"""How far from its outline an axis may end."""
GONE = "that outline has changed since you opened the exam; open it again"


@dataclass(frozen=True)
class Edit:
    key: int | None
    """Of the outline that it replaces; None for a new one."""
    level_set: Volume | None
    """None leaves the outline as it is. With no voxel inside, it is erased."""
    axes: tuple[Axis, Axis] | None


@dataclass(frozen=True)
class Editor:
    store: Store
    config: Config
    exam: Exam
    author: str
    revision: int | None = None
    """Of the patient's record, as the reader was shown it."""

    def mark(self, point_lps_mm: Point) -> int:
        """Outline the bright spot at a point."""
        level_set = outline_at(load_head(self.store, self.exam).brain, point_lps_mm)
        with self._outlining() as outlining:
            return self._add(outlining, level_set, "A missed lesion")

    def accept(self, candidate: int) -> int:
        """Make a lesion of a weak candidate, with the model's outline."""
        with self._outlining() as outlining:
            if candidate not in outlining.outlines:
                raise BmcadError(GONE)
            level_set = outlines.level_sets(outlining.transaction, [candidate])[candidate]
            return self._add(outlining, level_set, "Accepted a candidate")

    def redraw(self, edits: Sequence[Edit]) -> int:
        with self._outlining() as outlining:
            replaced = {edit.key for edit in edits if edit.key}
            if not replaced <= outlining.shown:
                raise BmcadError(GONE)
            drawn = [one for edit in edits for one in _drawn(edit, outlining)]
            if len(outlining.shown - replaced) + len(drawn) > limits.LESIONS:
                raise BmcadError(f"an exam has at most {limits.LESIONS} outlines")
            if not (drawn or replaced):
                raise BmcadError("nothing is drawn")
            under = {key for one in drawn for key in outlining.rejected_under(one.level_set, replaced)}
            what = _in_words(edits, len(drawn), {outlining.number_of[key] for key in replaced})
            summary = f"{what} in the exam of {self.exam.date}"
            return outlining.propose(summary, self.author, drawn, replaced | under)

    def _add(self, outlining: Outlining, level_set: Volume, what: str) -> int:
        summary = f"{what} in the exam of {self.exam.date}"
        return outlining.propose(summary, self.author, [Drawn(level_set)], outlining.rejected_under(level_set))

    @contextmanager
    def _outlining(self) -> Iterator[Outlining]:
        with self.store.write() as transaction:
            check_unchanged(transaction, self.exam.patient_id, self.revision)
            yield Outlining(self.store, transaction, self.config, self.exam)


def _in_words(edits: Sequence[Edit], drawn: int, lesions: set[int]) -> str:
    if not lesions:
        return f"Drew {number_of(drawn, 'outline')}"
    if all(edit.level_set is None for edit in edits):
        return f"Measured {naming(lesions)} by hand"
    if not drawn:
        return f"Erased {naming(lesions)}"
    return f"Redrew {naming(lesions)}" + (f" as {number_of(drawn, 'outline')}" if drawn != len(lesions) else "")


def _drawn(edit: Edit, outlining: Outlining) -> list[Drawn]:
    parts = _parts(edit.level_set) if edit.level_set else [outlining.lesions[edit.key]] if edit.key else []
    if edit.axes is None or not parts:
        return [Drawn(part) for part in parts]
    largest, *others = parts
    inside = largest.grid.to_lps(np.argwhere(largest.voxels > 0))
    if any(np.linalg.norm(inside - end, axis=1).min() > AXIS_REACH_MM for axis in edit.axes for end in axis):
        raise BmcadError(f"an axis ends over {AXIS_REACH_MM} mm from its outline; draw the outline first")
    if any(math.dist(*axis) < SHORTEST_AXIS_MM for axis in edit.axes):
        raise BmcadError("an axis has no length")
    return [Drawn(largest, edit.axes), *map(Drawn, others)]


def _parts(level_set: Volume) -> list[Volume]:
    """A level set for each separate part, the largest first."""
    found = sorted(components(level_set.voxels > 0, LEVEL_SET_MARGIN), key=lambda part: -int(part[1].sum()))
    parts = []
    for box, own in found:
        if own.sum() * level_set.grid.voxel_mm3 >= SPECK_MM3 or own.sum() >= SPECK_SHARE * found[0][1].sum():
            part = level_set.crop(box)
            parts.append(part.with_voxels(np.where(own, part.voxels, -np.abs(part.voxels))))
    return parts
