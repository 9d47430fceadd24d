"""Each lesion of one exam: its size and place, its own course, and its treatment."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bmcad.imaging.volume import point
from bmcad.rano.criteria import Criteria
from bmcad.rano.lesion_course import Change, LesionCourse, lesion_courses, local_treatments
from bmcad.rano.model import Knowledge, TimePoint
from bmcad.tracking.findings import LesionFinding
from bmcad.tracking.observing import largest_of, size_of
from bmcad.tracking.outline import Outline
from bmcad.tracking.plans import EarlierDose, PlanInForce, earlier_dose
from bmcad.tracking.timeline import Timeline


@dataclass(frozen=True)
class LesionsOfExam:
    timeline: Timeline
    time_points: Sequence[TimePoint]
    """One for each date up to the exam's own, which comes last."""
    next_date: dt.date
    is_baseline: bool
    left_out: Collection[int]
    knowledge: Knowledge
    plans: Sequence[PlanInForce]
    criteria: Criteria

    def finding(self, number: int) -> LesionFinding:
        timeline, (*earlier, current) = self.timeline, self.time_points
        track = timeline.points[current.key][number]
        before = timeline.points[earlier[-1].key].get(number) if earlier else None
        keys_before = before.outline_keys if before else ()
        largest, (first_seen, first) = largest_of(timeline, track.outline_keys), self._first(number)
        course, treatments = self._course(number), local_treatments(number, first_seen, self.knowledge)
        is_new = course is not None and course.change is Change.NEW
        return LesionFinding(
            number=number,
            tracking_uid=timeline.numbering.tracking_uids[number],
            presence=track.presence,
            size=size_of(timeline, track.outline_keys),
            site_lps_mm=largest.centroid_lps_mm if largest else point(track.place.centre, 1),
            outline=largest,
            outline_keys=track.outline_keys,
            previous=size_of(timeline, keys_before) if keys_before else current.of(number).in_retrospect,
            previous_outline_keys=tuple(map(timeline.outlines.stored_key, keys_before)),
            merged_into=track.merged_into,
            retired=timeline.retired[number],
            outlined_by_reader=any(timeline.history.outlines[key].by_reader for key in track.outline_keys),
            place=first.place if first else None,
            side=first.side if first else "",
            course=course,
            treatments=tuple(one for one in treatments if one.date < self.next_date),
            earlier_dose=self._earlier_dose(track.outline_keys[0]) if is_new else None,
            counts=number not in self.left_out,
        )

    @cached_property
    def _courses(self) -> dict[int, LesionCourse]:
        return lesion_courses(self.time_points, self.knowledge, self.criteria)

    def _course(self, number: int) -> LesionCourse | None:
        course = self._courses.get(number)
        is_only_baseline = self.is_baseline and course is not None and course.change is Change.STABLE
        return replace(course, change=Change.BASELINE) if course and is_only_baseline else course

    @cached_property
    def _chain(self) -> list[int]:
        return self.timeline.history.chain(self.time_points[-1].key)

    def _first(self, number: int) -> tuple[dt.date, Outline | None]:
        for exam in self.timeline.exams:
            track = self.timeline.points[exam.id].get(number)
            if track and track.outline_keys and exam.id in self._chain:
                return exam.date or dt.date.max, largest_of(self.timeline, track.outline_keys)
        return dt.date.max, None

    def _earlier_dose(self, key: int) -> EarlierDose | None:
        today, stored_key = self.time_points[-1].date, self.timeline.outlines.stored_key(key)
        return earlier_dose(stored_key, today, self.plans, self.knowledge.treatments)
