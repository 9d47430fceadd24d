"""A patient's course, visit by visit. No assessment depends on a later visit."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

from bmcad.rano.criteria import CONFIRMATION_DAYS, DIAMETER, VOLUME, Criteria
from bmcad.rano.model import Assessment, Category, Knowledge, Presence, Response, Therapy, Visit, naming
from bmcad.rano.others import NewLesions, NewLesionWatch, progressed_non_targets
from bmcad.rano.overall import Evidence, overall
from bmcad.rano.targets import choose_targets, is_measurable, judge_targets, measurable_limit_mm

NOTHING_TO_ASSESS = "No lesion was found in this exam or before it, so there is no response to assess."


def assess(visits: Sequence[Visit], knowledge: Knowledge, criteria: Criteria) -> list[Assessment]:
    """One assessment for each of the visits, which are in date order."""
    course = _Course(knowledge, criteria)
    for visit in visits:
        course.add(visit)
    return course.assessments


def not_evaluable(reason: str) -> Response:
    return Response(Category.NE, Category.NE, reason, reason)


class _Course:
    def __init__(self, knowledge: Knowledge, criteria: Criteria) -> None:
        self.knowledge, self.criteria = knowledge, criteria
        self.watch = NewLesionWatch(knowledge, criteria)
        self.visits: list[Visit] = []
        self.found: list[NewLesions] = []
        self.assessments: list[Assessment] = []
        self.baseline: int | None = None
        self.targets: tuple[int, ...] = ()

    def add(self, visit: Visit) -> None:
        self._restart_after_progression(visit)
        found = self.watch.read(visit, is_first=not self.visits)
        self.visits.append(visit)
        self.found.append(found)
        index, notes = len(self.visits) - 1, []
        if found.in_retrospect:
            notes.append(f"Not new: a second look finds {naming(found.in_retrospect)} in the previous exam too.")

        if self.baseline is None and not any(sighting.shown for sighting in visit.sightings.values()):
            assessment = Assessment(not_evaluable(NOTHING_TO_ASSESS) if index else None)
        elif self.baseline is None:
            self._start_at(index)
            # After a clean exam, the lesions that make this one the baseline are also new.
            response = self._judge([self.visits[index - 1], visit], ()).response if index else None
            assessment = self._as_baseline(response)
        elif visit.key in self.knowledge.baselines:
            self._start_at(index)
            assessment = self._as_baseline(None)
            notes.append("A reader made this exam the baseline.")
        elif (days := self._days_since_baseline(visit)) <= self.criteria.baseline_window_days and not visit.partial:
            self._start_at(index)
            assessment = self._as_baseline(None)
            notes.append(f"This exam follows the baseline by {days} days, so it replaces it and has no category.")
        else:
            assessment = self._judge(self.visits[self.baseline :], self.targets)

        if self.baseline is not None and (dural := self._passed_over(self.visits[self.baseline])):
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

    def _passed_over(self, baseline: Visit) -> list[int]:
        """The dural lesions that are large enough to be targets."""
        limit_mm = measurable_limit_mm(baseline, self.criteria)
        return [
            lesion
            for lesion, sighting in baseline.sightings.items()
            if sighting.dural
            and lesion not in self.targets
            and is_measurable(sighting.size, baseline.slice_mm, limit_mm)
        ]

    def _days_since_baseline(self, visit: Visit) -> int:
        return (visit.date - self.visits[self.baseline or 0].date).days

    def _start_at(self, index: int) -> None:
        self.baseline = index
        equivocal = self.found[index].equivocal
        self.targets = choose_targets(self.visits[: index + 1], equivocal, self.knowledge, self.criteria)

    def _restart_after_progression(self, visit: Visit) -> None:
        """An exam with PD becomes the baseline once something other than itself says that the PD is real."""
        responses = [(index, a.response) for index, a in enumerate(self.assessments) if a.response]
        evaluated = [(index, response) for index, response in responses if response.diameter is not Category.NE]
        if not evaluated or evaluated[-1][1].diameter is not Category.PD or evaluated[-1][0] <= (self.baseline or 0):
            return
        index = evaluated[-1][0]
        progressed, new = self.visits[index], self.assessments[index].new
        if (
            progressed.key in self.knowledge.confirmed_progression
            or any(progressed.date <= treatment.date <= visit.date for treatment in self.knowledge.treatments)
            or any(n in self.knowledge.confirmed_lesions or visit.of(n).presence is Presence.SEEN for n in new)
        ):
            self._start_at(index)

    def _as_baseline(self, response: Response | None) -> Assessment:
        visit = self.visits[-1]
        diameters, volumes = (judge_targets([visit], self.targets, scale, False).sums for scale in (DIAMETER, VOLUME))
        sums = (diameters, volumes) if self.targets else (None, None)
        limit_mm = measurable_limit_mm(visit, self.criteria)
        return Assessment(response, visit.date, True, limit_mm, self.targets, diameters=sums[0], volumes=sums[1])

    def _judge(self, visits: Sequence[Visit], targets: tuple[int, ...]) -> Assessment:
        baseline, visit, found = visits[0], visits[-1], self.found[-1]
        treatments = [treatment for treatment in self.knowledge.treatments if treatment.date < visit.date]
        removed = {t.lesion for t in treatments if t.therapy is Therapy.RESECTION and t.date >= baseline.date}
        resected = [lesion for lesion in visit.sightings if lesion in removed]
        targets = tuple(lesion for lesion in targets if lesion not in resected)
        others = [n for n in visit.sightings if n not in (*targets, *found.new, *found.confirmed, *self.watch.pending)]
        # A non-target that has swallowed a target is judged as that target.
        hosts = {visit.of(lesion).merged_into for lesion in targets}
        evidence = Evidence(
            new_lesions=found,
            progressed=progressed_non_targets(visits, [n for n in others if n not in hosts], self.criteria),
            remaining=[lesion for lesion in others if visit.of(lesion).presence is not Presence.ABSENT],
            resected=resected,
            partial=visit.partial,
            immunotherapy=any(
                t.therapy is Therapy.IMMUNOTHERAPY and visit.date <= (t.until or dt.date.max) for t in treatments
            ),
            steroids=self.knowledge.steroids.get(visit.key),
            clinical=self.knowledge.clinical.get(visit.key),
        )
        since = [(v, a.response) for v, a in zip(self.visits, self.assessments, strict=False) if a.response]
        since = [(v, response) for v, response in since if v.date > baseline.date]
        had_cr = any(response.diameter is Category.CR for _, response in since)
        by_diameter, by_volume = (
            judge_targets(visits, targets, s, had_cr) if targets else None for s in (DIAMETER, VOLUME)
        )
        (diameter, reason), (volume, volume_reason) = overall(by_diameter, evidence), overall(by_volume, evidence)
        response = Response(
            diameter=diameter,
            volume=volume,
            reason=reason,
            volume_reason=volume_reason,
            unconfirmed=diameter in (Category.CR, Category.PR) and not _has_lasted(diameter, visit.date, since),
            progression_date=(found.first_shown or visit.date) if diameter is Category.PD else None,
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


def _has_lasted(category: Category, date: dt.date, earlier: Sequence[tuple[Visit, Response]]) -> bool:
    for visit, response in reversed(earlier):
        if response.diameter is Category.NE:
            continue
        if response.diameter not in (category, Category.CR):
            return False
        if (date - visit.date).days >= CONFIRMATION_DAYS:
            return True
    return False
