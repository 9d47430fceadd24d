"""What the rest of an exam says of each outline: its place, and how the other series show it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bmcad.imaging.measure import overlap
from bmcad.imaging.places import PlaceMap
from bmcad.imaging.same_place import Likeness, likeness
from bmcad.imaging.volume import Volume
from bmcad.storage import outlines
from bmcad.storage.heads import Head, load_head_file, load_places
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.exam_facts import ExamFacts, Role
from bmcad.tracking.limits import SURE
from bmcad.tracking.outline import Outline
from bmcad.tracking.tracks import THICKER

AS_BRIGHT, AS_BRIGHT_IF_DOUBTFUL = 0.75, 0.6
NOT_THERE = 0.25
"""Each is a share of a lesion's contrast in the post-contrast T1."""
ENHANCING_PART = 0.15
"""Of a lesion. A metastasis that has bled still has a rim or a nodule that enhances."""
RESOLVED_STEPS = 1.5

type Detector = Callable[[Head, float], Sequence[tuple[Volume, float]]]
"""Given a head and its slices' step: the level set and the confidence of each lesion in it."""


@dataclass(frozen=True, eq=False)
class _Series:
    head: Head
    slice_mm: float


class Annotator:
    def __init__(self, store: Store, study_uid: str, facts: ExamFacts, detect: Detector | None = None) -> None:
        """Without `detect`, a second series can refute a doubtful lesion but not confirm it."""
        self.facts, self.detect = facts, detect
        self.head = load_head_file(store, study_uid, facts.head_file)
        self.places: PlaceMap | None = load_places(store, study_uid, facts.places_file) if facts.places_file else None
        self.series: dict[Role, _Series] = {
            one.role: _Series(load_head_file(store, study_uid, one.file), one.slice_mm or np.inf)
            for one in facts.aligned_series
            if one.role is not Role.FLAIR
        }
        self._in_second: Sequence[tuple[Volume, float]] | None = None

    def annotated(self, outline: Outline, level_set: Volume) -> Outline:
        if self.places:
            centre = np.array(outline.centroid_lps_mm)
            place = self.places.place_of(centre, outline.size.long_axis_mm / 2)
            outline = replace(outline, place=place, side=self.places.side_of(centre))
        is_bright = self._is_bright_before_contrast(outline, level_set)
        is_doubtful = outline.kept and outline.confidence < SURE and not is_bright
        opinion = self._second_opinion(outline, level_set) if is_doubtful else None
        return replace(outline, bright_before_contrast=is_bright, second_opinion=opinion)

    def bring_up_to_date(self, transaction: Transaction, exam_id: int) -> None:
        stored = outlines.of_exams(transaction, [exam_id])
        for key, level_set in outlines.level_sets(transaction, stored).items():
            outlines.set_measures(transaction, key, self.annotated(stored[key].outline, level_set))

    def _is_bright_before_contrast(self, outline: Outline, level_set: Volume) -> bool | None:
        if (found := self._likeness(Role.PRE_CONTRAST, level_set)) is None:
            return None
        least = AS_BRIGHT if outline.confidence >= SURE else AS_BRIGHT_IF_DOUBTFUL
        if found.contrast_ratio >= least and found.lacking < ENHANCING_PART:
            return True
        return False if self._resolves(Role.PRE_CONTRAST, outline) else None

    def _second_opinion(self, outline: Outline, level_set: Volume) -> float | None:
        role = Role.SECOND_POST_CONTRAST
        if (found := self._likeness(role, level_set)) is None:
            return None
        if found.contrast_ratio < NOT_THERE:
            return 0 if self._resolves(role, outline) else None
        if self._in_second is None and self.detect:
            self._in_second = self.detect(self.series[role].head, self.series[role].slice_mm)
        there = (confidence for other, confidence in self._in_second or () if overlap(level_set, other))
        return max(there, default=outline.second_opinion or None)

    def _likeness(self, role: Role, level_set: Volume) -> Likeness | None:
        other = self.series.get(role)
        return likeness(level_set, self.head.levels, other.head.levels, other.head.inside) if other else None

    def _resolves(self, role: Role, outline: Outline) -> bool:
        """Thicker slices dim a small spot, so its absence from them says nothing."""
        slice_mm = self.series[role].slice_mm
        return slice_mm <= THICKER * self.facts.slice_mm or outline.size.long_axis_mm >= RESOLVED_STEPS * slice_mm
