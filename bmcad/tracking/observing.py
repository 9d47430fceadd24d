"""Each lesion at each exam, as RANO-BM reads it: its size, and what the earlier exams could have shown of it."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace

from bmcad.imaging.other_view import OtherView
from bmcad.rano.model import Cause, Limit, Observation, Size, TimePoint
from bmcad.tracking.history import Alignment, Exam
from bmcad.tracking.limits import at_a_lesion, references, whole_brain_limits
from bmcad.tracking.outline import Outline
from bmcad.tracking.timeline import Timeline
from bmcad.tracking.tracks import TrackPoint, could_show

CONTRAST_RATIO_WITH_A_CANDIDATE = 0.4
CONTRAST_RATIO_ALONE = 0.7
"""How much of a lesion's contrast the previous exam must hold for the lesion to have been there."""


def size_of(timeline: Timeline, keys: Iterable[int]) -> Size:
    return sum((timeline.outlines.by_key[key].size for key in keys), Size())


def largest_of(timeline: Timeline, keys: Iterable[int]) -> Outline | None:
    outlines = (timeline.outlines.by_key[key] for key in keys)
    return max(outlines, key=lambda outline: outline.size.volume_mm3, default=None)


class Observer:
    """Of one exam."""

    def __init__(self, timeline: Timeline, exam: Exam) -> None:
        self.timeline, self.history, self.exam = timeline, timeline.history, exam
        self.references = references(self.history, exam)
        pairs = (self.history.alignments.get((exam.id, prior_id)) for prior_id in self.references)
        self.alignments = {one.prior_id: one for one in pairs if one and one.succeeded}
        self.whole_brain = {key: whole_brain_limits(self.history, one) for key, one in self.alignments.items()}
        chain = self.history.chain(exam.id)
        self.that_day = [one.id for one in timeline.exams if one.date == exam.date and one.id in chain]

    def time_point(self) -> TimePoint:
        facts, points = self.history.facts[self.exam.id], self.timeline.points[self.exam.id]
        observations = {number: self._observation(number, point) for number, point in points.items()}
        limits = tuple(limit for found in self.whole_brain.values() for limit in found if limit.could_hide_mm)
        return TimePoint(
            self.exam.id, self.exam.date or dt.date.max, facts.slice_mm, observations, facts.partial, limits
        )

    def _observation(self, number: int, point: TrackPoint) -> Observation:
        largest = largest_of(self.timeline, point.outline_keys)
        confidences = (self.timeline.outlines.by_key[key].confidence for key in point.outline_keys)
        observation = Observation(
            presence=point.presence,
            size=size_of(self.timeline, point.outline_keys),
            confidence=max(confidences, default=1),
            merged_into=point.merged_into,
            surface=largest.surface if largest else None,
            limits=tuple(limit for one in self.alignments.values() for limit in self._limits(number, point, one)),
        )
        if not (point.outline_keys and self.references):
            return observation
        was_hidden = all(self._was_hidden(point, observation, prior_id) for prior_id in self.references)
        return replace(observation, was_hidden=was_hidden, in_retrospect=self._in_retrospect(number, point))

    def _limits(self, number: int, point: TrackPoint, alignment: Alignment) -> list[Limit]:
        exam_id, prior_id = self.exam.id, alignment.prior_id
        before = self.timeline.points[prior_id].get(number)
        keys_before, whole_brain = before.outline_keys if before else (), self.whole_brain[prior_id]
        limits = at_a_lesion(whole_brain, self._views(alignment, keys_before), outlining=prior_id, viewing=exam_id)
        limits += at_a_lesion(
            whole_brain, self._views(alignment, point.outline_keys), outlining=exam_id, viewing=prior_id
        )
        # A reader's outline, or their erasing of one, is not second-guessed.
        by_reader = any(map(self.history.is_by_a_person, (*keys_before, *point.outline_keys)))
        if by_reader or self.timeline.outlines.corrected & {exam_id, prior_id}:
            return [limit for limit in limits if limit.cause.is_in_the_images]
        return limits

    def _views(self, alignment: Alignment, keys: Iterable[int]) -> list[OtherView]:
        return [view for key in keys if (view := alignment.views.get(self.timeline.outlines.stored_key(key)))]

    def _was_hidden(self, point: TrackPoint, observation: Observation, prior_id: int) -> bool:
        place = point.place.moved(self.history.to_earlier(self.exam.id, prior_id))
        limits = (one for one in observation.limits if one.poorer == prior_id and one.cause is not Cause.OUTLINE)
        is_within_a_limit = any(limit.could_hide_mm >= observation.size.long_axis_mm for limit in limits)
        return is_within_a_limit or not could_show(self.history.facts[prior_id], place, *point.last_seen)

    def _in_retrospect(self, number: int, point: TrackPoint) -> Size | None:
        """On the day that a lesion is first outlined, its size in the previous exam if a second look finds it there.

        That takes a weak candidate and some of its contrast, or most of its contrast alone.
        """
        that_day = [self.timeline.points[exam_id].get(number) for exam_id in self.that_day]
        if not any(one and one.is_first for one in that_day):
            return None
        outlines, key = self.timeline.outlines, point.outline_keys[0]
        weak = outlines.by_key.get(that_day[0].weak_before or 0) if that_day[0] else None
        ratios = (one.contrast_ratios.get(outlines.stored_key(key)) for one in self.alignments.values())
        ratio = max((ratio for ratio in ratios if ratio is not None), default=None)
        if ratio is None:
            return weak.size if weak else None
        if ratio < (CONTRAST_RATIO_WITH_A_CANDIDATE if weak else CONTRAST_RATIO_ALONE):
            return None
        now, scale = outlines.by_key[key].size, ratio ** (1 / 3)
        long_axis_mm, short_axis_mm = round(now.long_axis_mm * scale, 1), round(now.short_axis_mm * scale, 1)
        if weak and weak.size.long_axis_mm > long_axis_mm:
            return weak.size
        return Size(long_axis_mm, short_axis_mm, round(now.volume_mm3 * ratio))
