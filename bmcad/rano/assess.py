"""A patient's course, one time point after another. No assessment depends on a later time point."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

from bmcad.rano.criteria import CONFIRMATION_DAYS, DIAMETER, VOLUME, Criteria
from bmcad.rano.model import Assessment, Category, Knowledge, Presence, Response, Therapy, TimePoint, naming
from bmcad.rano.new_lesions import NewLesions, NewLesionWatch
from bmcad.rano.non_targets import progressed_non_targets
from bmcad.rano.overall import Evidence, overall
from bmcad.rano.targets import choose_targets, is_measurable, judge_targets, measurable_limit_mm

NOTHING_TO_ASSESS = "No lesion was found in this exam or before it, so there is no response to assess."


def assess(time_points: Sequence[TimePoint], knowledge: Knowledge, criteria: Criteria) -> list[Assessment]:
    """One assessment for each of the time points, which are in date order."""
    course = _Course(knowledge, criteria)
    for time_point in time_points:
        course.add(time_point)
    return course.assessments


def not_evaluable(reason: str) -> Response:
    return Response(Category.NE, Category.NE, reason, reason)


class _Course:
    def __init__(self, knowledge: Knowledge, criteria: Criteria) -> None:
        self.knowledge, self.criteria = knowledge, criteria
        self.watch = NewLesionWatch(knowledge, criteria)
        self.time_points: list[TimePoint] = []
        self.found: list[NewLesions] = []
        self.assessments: list[Assessment] = []
        self.baseline: int | None = None
        self.targets: tuple[int, ...] = ()

    def add(self, time_point: TimePoint) -> None:
        self._restart_after_progression(time_point)
        found = self.watch.read(time_point, is_first=not self.time_points)
        self.time_points.append(time_point)
        self.found.append(found)
        index, notes = len(self.time_points) - 1, []
        if found.in_retrospect:
            notes.append(f"Not new: a second look finds {naming(found.in_retrospect)} in the previous exam too.")

        if self.baseline is None and not any(observation.shown for observation in time_point.observations.values()):
            assessment = Assessment(not_evaluable(NOTHING_TO_ASSESS) if index else None)
        elif self.baseline is None:
            self._start_at(index)
            # After a clean exam, the lesions that make this one the baseline are also new.
            response = self._judge([self.time_points[index - 1], time_point], ()).response if index else None
            assessment = self._as_baseline(response)
        elif time_point.key in self.knowledge.baselines:
            self._start_at(index)
            assessment = self._as_baseline(None)
            notes.append("A reader made this exam the baseline.")
        elif (
            days := self._days_since_baseline(time_point)
        ) <= self.criteria.baseline_window_days and not time_point.partial:
            self._start_at(index)
            assessment = self._as_baseline(None)
            notes.append(f"This exam follows the baseline by {days} days, so it replaces it and has no category.")
        else:
            assessment = self._judge(self.time_points[self.baseline :], self.targets)

        if self.baseline is not None and (dural := self._passed_over(self.time_points[self.baseline])):
            notes.append(f"Not a target, because it lies on the dura or the falx: {naming(dural)}.")

        earlier = {a.response.progression_date for a in self.assessments if a.response and a.response.progression_date}
        self.assessments.append(
            replace(
                assessment,
                new=found.new + found.confirmed,
                equivocal=found.equivocal,
                earlier_progression=tuple(sorted(earlier)),
                notes=tuple(notes),
            )
        )

    def _passed_over(self, baseline: TimePoint) -> list[int]:
        """The dural lesions that are large enough to be targets."""
        limit_mm = measurable_limit_mm(baseline, self.criteria)
        return [
            lesion
            for lesion, observation in baseline.observations.items()
            if observation.dural
            and lesion not in self.targets
            and is_measurable(observation.size, baseline.slice_mm, limit_mm)
        ]

    def _days_since_baseline(self, time_point: TimePoint) -> int:
        return (time_point.date - self.time_points[self.baseline or 0].date).days

    def _start_at(self, index: int) -> None:
        self.baseline = index
        equivocal = self.found[index].equivocal
        self.targets = choose_targets(self.time_points[: index + 1], equivocal, self.knowledge, self.criteria)

    def _restart_after_progression(self, time_point: TimePoint) -> None:
        """An exam with PD becomes the baseline once something other than itself says that the PD is real."""
        responses = [(index, a.response) for index, a in enumerate(self.assessments) if a.response]
        evaluated = [(index, response) for index, response in responses if response.diameter is not Category.NE]
        if not evaluated or evaluated[-1][1].diameter is not Category.PD or evaluated[-1][0] <= (self.baseline or 0):
            return
        index = evaluated[-1][0]
        progressed, new = self.time_points[index], self.assessments[index].new
        if (
            progressed.key in self.knowledge.confirmed_progression
            or any(progressed.date <= treatment.date <= time_point.date for treatment in self.knowledge.treatments)
            or any(n in self.knowledge.confirmed_lesions or time_point.of(n).presence is Presence.SEEN for n in new)
        ):
            self._start_at(index)

    def _as_baseline(self, response: Response | None) -> Assessment:
        time_point = self.time_points[-1]
        diameters, volumes = (
            judge_targets([time_point], self.targets, scale, False).sums for scale in (DIAMETER, VOLUME)
        )
        sums = (diameters, volumes) if self.targets else (None, None)
        limit_mm = measurable_limit_mm(time_point, self.criteria)
        return Assessment(response, time_point.date, True, limit_mm, self.targets, diameters=sums[0], volumes=sums[1])

    def _judge(self, time_points: Sequence[TimePoint], targets: tuple[int, ...]) -> Assessment:
        baseline, time_point, found = time_points[0], time_points[-1], self.found[-1]
        treatments = [treatment for treatment in self.knowledge.treatments if treatment.date < time_point.date]
        removed = {t.lesion for t in treatments if t.therapy is Therapy.RESECTION and t.date >= baseline.date}
        resected = [lesion for lesion in time_point.observations if lesion in removed]
        targets = tuple(lesion for lesion in targets if lesion not in resected)
        others = [
            n for n in time_point.observations if n not in (*targets, *found.new, *found.confirmed, *self.watch.pending)
        ]
        # A non-target that has swallowed a target is judged as that target.
        hosts = {time_point.of(lesion).merged_into for lesion in targets}
        evidence = Evidence(
            new_lesions=found,
            progressed=progressed_non_targets(time_points, [n for n in others if n not in hosts], self.criteria),
            remaining=[lesion for lesion in others if time_point.of(lesion).presence is not Presence.ABSENT],
            resected=resected,
            partial=time_point.partial,
            immunotherapy=any(
                t.therapy is Therapy.IMMUNOTHERAPY and time_point.date <= (t.until or dt.date.max) for t in treatments
            ),
            steroids=self.knowledge.steroids.get(time_point.key),
            clinical=self.knowledge.clinical.get(time_point.key),
        )
        since = [(v, a.response) for v, a in zip(self.time_points, self.assessments, strict=False) if a.response]
        since = [(v, response) for v, response in since if v.date > baseline.date]
        had_cr = any(response.diameter is Category.CR for _, response in since)
        by_diameter, by_volume = (
            judge_targets(time_points, targets, s, had_cr) if targets else None for s in (DIAMETER, VOLUME)
        )
        (diameter, reason), (volume, volume_reason) = overall(by_diameter, evidence), overall(by_volume, evidence)
        response = Response(
            diameter=diameter,
            volume=volume,
            reason=reason,
            volume_reason=volume_reason,
            unconfirmed=diameter in (Category.CR, Category.PR) and not _has_lasted(diameter, time_point.date, since),
            progression_date=(found.first_shown or time_point.date) if diameter is Category.PD else None,
            target_category=by_diameter.category if by_diameter else None,
            non_target_category=evidence.non_target_category if others else None,
        )
        return Assessment(
            response,
            baseline.date,
            measurable_mm=measurable_limit_mm(baseline, self.criteria),
            targets=targets,
            diameters=by_diameter.sums if by_diameter else None,
            volumes=by_volume.sums if by_volume else None,
        )


def _has_lasted(category: Category, date: dt.date, earlier: Sequence[tuple[TimePoint, Response]]) -> bool:
    for time_point, response in reversed(earlier):
        if response.diameter is Category.NE:
            continue
        if response.diameter not in (category, Category.CR):
            return False
        if (date - time_point.date).days >= CONFIRMATION_DAYS:
            return True
    return False
