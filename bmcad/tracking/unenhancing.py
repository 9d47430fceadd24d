"""Spots that are as bright before contrast: blood, melanin or calcium. They count for nothing unless they grow."""

from collections.abc import Collection

from bmcad.rano.criteria import Criteria, outgrew
from bmcad.tracking.observing import largest_of
from bmcad.tracking.timeline import Timeline


class Unenhancing:
    def __init__(self, timeline: Timeline, confirmed: Collection[int], criteria: Criteria) -> None:
        self.left_out: dict[int, set[int]] = {exam.id: set() for exam in timeline.exams}
        """By exam: the lesions that have never been anything else."""
        self.doubted: dict[int, set[int]] = {exam.id: set() for exam in timeline.exams}
        """By exam: those that counted before, or have grown. To leave one out could read as a response."""
        counted: set[int] = set()
        bright_at_mm: dict[int, float] = {}
        smallest_mm: dict[int, float] = {}
        for exam in timeline.exams:
            for number, point in timeline.points[exam.id].items():
                outline = largest_of(timeline, point.outline_keys)
                parts = [timeline.outlines.by_key[key].bright_before_contrast for key in point.outline_keys]
                by_reader = any(map(timeline.history.is_by_a_person, point.outline_keys))
                if outline and all(parts):
                    now_mm = bright_at_mm[number] = outline.size.long_axis_mm
                    smallest_mm[number] = min(now_mm, smallest_mm.get(number, now_mm))
                    if outgrew(now_mm, smallest_mm[number], criteria):
                        counted.add(number)  # Melanin can hide a growing metastasis's enhancement.
                elif outline and (
                    False in parts or outgrew(outline.size.long_axis_mm, bright_at_mm.get(number, 0), criteria)
                ):
                    # An exam with no pre-contrast T1 goes by the last that had one, unless the spot has grown.
                    bright_at_mm.pop(number, None)
                if number in bright_at_mm and number not in confirmed and not by_reader:
                    (self.doubted if number in counted else self.left_out)[exam.id].add(number)
                elif outline:
                    counted.add(number)
