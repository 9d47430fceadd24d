"""A patient's course, one day after another, and where its baseline lies. No assessment depends on a later day."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bmcad.rano.certainty import Certainty, is_spoiled
from bmcad.rano.criteria import (
    DIAMETER,
    MEASURABLE_MM,
    MODIFIED_MEASURABLE_MM,
    SMALL_TARGET_CHANGE_MM,
    VOLUME,
    Criteria,
)
from bmcad.rano.follow_up import FollowUp
from bmcad.rano.model import Assessment, Category, Knowledge, Response, TimePoint, naming
from bmcad.rano.new_lesions import NewLesions, NewLesionWatch
from bmcad.rano.targets import Targets, choose_targets, is_measurable, measurable_limit_mm

NOTHING_TO_ASSESS = "No lesion was found in this exam or before it, so there is no response to assess."
SMALL_TARGET_RULE = (
    f"A target under {MEASURABLE_MM} mm counts as at baseline until it differs by {SMALL_TARGET_CHANGE_MM} mm."
)


def assess(exams: Sequence[TimePoint], knowledge: Knowledge, criteria: Criteria) -> list[Assessment]:
    """One assessment for each exam, in date order. Those of one day are each judged alone, and the best carries on."""
    course, assessments = _Course(Certainty(knowledge, criteria)), []
    for _, of_one_day in itertools.groupby(exams, lambda exam: exam.date):
        branches = {exam.key: course.followed_by(exam) for exam in of_one_day}
        assessments += [branch.assessments[-1] for branch in branches.values()]
        course = branches[best_of([branch.time_points[-1] for branch in branches.values()], knowledge).key]
    return assessments


def best_of(exams: Sequence[TimePoint], knowledge: Knowledge) -> TimePoint:
    """Of one day's exams: the one that a reader chose, or else whole, unspoiled, thin, and showing the most."""
    chosen = {*knowledge.baselines, *knowledge.confirmed_progression, *knowledge.targets}

    def rank(exam: TimePoint) -> tuple[float, ...]:
        shown = sum(observation.shown for observation in exam.observations.values())
        return exam.key in chosen, not exam.partial, not is_spoiled(exam), -round(exam.slice_mm), shown, -exam.key

    return max(exams, key=rank)


def not_evaluable(reason: str) -> Response:
    return Response(Category.NE, Category.NE, reason, reason)


def _shows_a_lesion(time_point: TimePoint) -> bool:
    return any(observation.shown for observation in time_point.observations.values())


def _could_be_the_baseline(time_point: TimePoint) -> bool:
    return _shows_a_lesion(time_point) and not time_point.partial and not is_spoiled(time_point)


class _Course:
    def __init__(self, certainty: Certainty) -> None:
        self.certainty, self.knowledge, self.criteria = certainty, certainty.knowledge, certainty.criteria
        self.watch = NewLesionWatch(certainty)
        self.time_points: tuple[TimePoint, ...] = ()
        self.found: tuple[NewLesions, ...] = ()
        self.assessments: tuple[Assessment, ...] = ()
        self.baseline: int | None = None
        """Its place among the time points."""
        self.targets: tuple[int, ...] = ()

    def followed_by(self, time_point: TimePoint) -> _Course:
        course = copy.copy(self)
        course.watch = self.watch.copy()
        course._add(time_point)
        return course

    def _add(self, time_point: TimePoint) -> None:
        self._restart_after_progression(time_point)
        self._restart_before_treatment(time_point)
        found = self.watch.read(time_point, is_first=not self.time_points)
        self.time_points += (time_point,)
        self.found += (found,)
        assessment = self._assess(time_point)
        responses = (one.response for one in self.assessments if one.response)
        earlier_progression = {one.progression_date for one in responses if one.progression_date}
        assessment = replace(
            assessment,
            new=found.new + found.confirmed,
            equivocal=tuple(sorted({*found.equivocal, *assessment.equivocal})),
            doubtful=self.certainty.doubtful(time_point),
            earlier_progression=tuple(sorted(earlier_progression)),
        )
        self.assessments += (replace(assessment, notes=(*assessment.notes, *self._notes(assessment))),)

    def _assess(self, time_point: TimePoint) -> Assessment:
        index = len(self.time_points) - 1
        if self.baseline is None and not _shows_a_lesion(time_point):
            return Assessment(not_evaluable(NOTHING_TO_ASSESS) if index else None)
        if self.baseline is None:
            # After a clean exam, the lesions that make this one the baseline are also new.
            response = self._follow_up(index - 1, targets=()).response if index else None
            return replace(self._as_baseline(), response=response)
        if time_point.key in self.knowledge.baselines:
            return replace(self._as_baseline(), notes=("A reader made this exam the baseline.",))
        follow_up = self._follow_up(self.baseline, self.targets)
        days = (time_point.date - next(filter(_shows_a_lesion, self.time_points)).date).days
        if days <= self.criteria.baseline_window_days and _could_be_the_baseline(time_point):
            assert follow_up.response
            replaces = f"This exam follows the first by {days} days, so it is the baseline and has no category."
            return replace(
                self._as_baseline(), notes=(replaces, f"Against the last baseline: {follow_up.response.reason}")
            )
        return follow_up

    def _follow_up(self, baseline: int, targets: tuple[int, ...]) -> Assessment:
        time_points, between = self.time_points[baseline:], self.assessments[baseline + 1 :]
        return FollowUp(time_points, targets, self.found[-1], self.watch.pending, between, self.certainty).assess()

    def _as_baseline(self) -> Assessment:
        """Start afresh from the latest time point."""
        self._start_at(len(self.time_points) - 1)
        time_point = self.time_points[-1]
        limit_mm = measurable_limit_mm(time_point, self.criteria)
        assessment = Assessment(None, time_point.date, is_baseline=True, measurable_mm=limit_mm, targets=self.targets)
        if not self.targets:
            return assessment
        diameters, volumes = (
            Targets([time_point], self.targets, scale, self.certainty) for scale in (DIAMETER, VOLUME)
        )
        return replace(assessment, counted_mm=diameters.counted, diameters=diameters.sums, volumes=volumes.sums)

    def _start_at(self, index: int) -> None:
        self.baseline = index
        self.targets = choose_targets(self.time_points[: index + 1], self.found[index].equivocal, self.certainty)

    def _restart_after_progression(self, time_point: TimePoint) -> None:
        """An exam with PD becomes the baseline once something other than itself says that the PD is real."""
        categories = {index: one.response.diameter for index, one in enumerate(self.assessments) if one.response}
        index = max((index for index, category in categories.items() if category is not Category.NE), default=0)
        if index <= (self.baseline or 0) or categories[index] is not Category.PD:
            return
        progressed, knowledge = self.time_points[index], self.knowledge
        is_confirmed = progressed.key in knowledge.confirmed_progression
        is_treated = any(progressed.date <= one.date < time_point.date for one in knowledge.treatments)
        is_seen_again = any(
            lesion in knowledge.confirmed_lesions or self.certainty.is_sure(time_point, lesion)
            for lesion in self.assessments[index].new
        )
        if is_confirmed or is_treated or is_seen_again:
            self._start_at(index)

    def _restart_before_treatment(self, time_point: TimePoint) -> None:
        """A treatment is judged against the last sound exam on or before its date."""
        dates = [treatment.date for treatment in self.knowledge.treatments if treatment.date < time_point.date]
        if dates and self.baseline is not None:
            before = [index for index, one in enumerate(self.time_points) if one.date <= max(dates)]
            latest = max((index for index in before if _could_be_the_baseline(self.time_points[index])), default=0)
            if latest > self.baseline:
                self._start_at(latest)

    def _notes(self, assessment: Assessment) -> Iterator[str]:
        time_point = self.time_points[-1]
        if old := self.found[-1].in_retrospect:
            yield f"Not new: a second look finds {naming(old)} in the previous exam too."
        if any(mm != time_point.of(lesion).size.long_axis_mm for lesion, mm in assessment.counted_mm.items()):
            values = ", ".join(f"lesion {lesion} as {mm:g}" for lesion, mm in sorted(assessment.counted_mm.items()))
            rule = f" {SMALL_TARGET_RULE}"
            yield f"The sum counts {values} mm.{rule if assessment.measurable_mm == MODIFIED_MEASURABLE_MM else ''}"
        if self.baseline is None:
            return
        baseline = self.time_points[self.baseline]
        limit_mm = measurable_limit_mm(baseline, self.criteria)
        large_enough = {
            lesion: observation
            for lesion, observation in baseline.observations.items()
            if lesion not in self.targets and is_measurable(observation.size, baseline.slice_mm, limit_mm)
        }
        if dural := [lesion for lesion, observation in large_enough.items() if observation.dural]:
            yield f"Not a target, because it lies on the dura or the falx: {naming(dural)}."
        if doubtful := [lesion for lesion in self.certainty.doubtful(baseline) if lesion in large_enough]:
            yield f"Not a target, because the model doubted it at baseline: {naming(doubtful)}."
