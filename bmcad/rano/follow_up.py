"""One time point against its baseline, and only as far as the images support."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bmcad.rano.certainty import Certainty, allowing_for, among_themselves
from bmcad.rano.criteria import CONFIRMATION_DAYS, DIAMETER, VOLUME, Scale, reaches
from bmcad.rano.model import Assessment, Category, Cause, Presence, Response, Therapy, TimePoint, Treatment, naming
from bmcad.rano.new_lesions import NewLesions
from bmcad.rano.non_targets import grown_non_targets
from bmcad.rano.overall import Evidence, kinds_of_progression, overall, sentences
from bmcad.rano.targets import Targets, TargetVerdict, measurable_limit_mm

RESPONSES = (Category.CR, Category.PR)


@dataclass(frozen=True)
class _Reading:
    category: Category
    reason: str
    targets: TargetVerdict | None
    evidence: Evidence
    is_limited: bool = False


class FollowUp:
    def __init__(
        self,
        time_points: Sequence[TimePoint],
        targets: Sequence[int],
        found: NewLesions,
        pending: Collection[int],
        between: Sequence[Assessment],
        certainty: Certainty,
    ) -> None:
        """The time points run from the baseline to the one to judge, and `between` assesses those between the two."""
        self.time_points = allowing_for({Cause.OUTLINE}, among_themselves(time_points))
        self.found, self.between, self.certainty = found, between, certainty
        self.baseline, self.current = self.time_points[0], self.time_points[-1]
        self.limit_mm = measurable_limit_mm(self.baseline, certainty.criteria)
        self.treatments = [one for one in certainty.knowledge.treatments if one.date < self.current.date]
        removed = {one.lesion for one in self._of_kind(Therapy.RESECTION) if one.date >= self.baseline.date}
        self.resected = [lesion for lesion in self.current.observations if lesion in removed]
        self.targets = tuple(lesion for lesion in targets if lesion not in self.resected)
        apart = {*self.targets, *found.new, *found.confirmed, *pending}
        self.non_targets = [lesion for lesion in self.current.observations if lesion not in apart]

    def assess(self) -> Assessment:
        by_diameter, by_volume = (self._supported(scale) for scale in (DIAMETER, VOLUME))
        category, is_limited = by_diameter.category, by_diameter.is_limited
        is_pd = category is Category.PD
        response = Response(
            diameter=category,
            volume=by_volume.category,
            reason=by_diameter.reason,
            volume_reason=by_volume.reason,
            unconfirmed=category in RESPONSES and not self._has_lasted(category),
            progression_date=(self.found.first_shown or self.current.date) if is_pd else None,
            progression=kinds_of_progression(by_diameter.targets, by_diameter.evidence) if is_pd else (),
            target_category=by_diameter.targets.category if by_diameter.targets and not is_limited else None,
            non_target_category=None if is_limited else by_diameter.evidence.non_target_category,
            limited_by=self._causes() if is_limited else (),
        )
        return Assessment(
            response,
            self.baseline.date,
            measurable_mm=self.limit_mm,
            targets=self.targets,
            equivocal=tuple(by_diameter.evidence.equivocal),
            notes=self._notes(),
            counted_mm=by_diameter.targets.counted if by_diameter.targets else {},
            diameters=by_diameter.targets.sums if by_diameter.targets else None,
            volumes=by_volume.targets.sums if by_volume.targets else None,
        )

    def _supported(self, scale: Scale) -> _Reading:
        """The category must hold both as outlined, and with each lesion as large as a poorer exam may have hidden."""
        outlined = self._read(self.time_points, scale)
        if not self._causes():
            return outlined
        cautious = self._read(allowing_for(set(Cause), self.time_points), scale).category
        if cautious is outlined.category or outlined.category is Category.NE:
            return outlined
        allowance = f"The exams differ too much ({', '.join(self._causes())})"
        if (outlined.category, cautious) == (Category.CR, Category.PR):
            category, reason = Category.PR, sentences(f"{allowance} to be sure that nothing remains")
        else:
            category, reason = Category.NE, sentences(f"{allowance} to tell whether the lesions have changed")
        return _Reading(category, reason, outlined.targets, outlined.evidence, is_limited=True)

    def _read(self, time_points: Sequence[TimePoint], scale: Scale) -> _Reading:
        had_cr = any(one.response and one.response.diameter is Category.CR for one in self.between)
        verdict = Targets(time_points, self.targets, scale, self.certainty).judge(had_cr) if self.targets else None
        evidence = self._evidence(time_points)
        return _Reading(*overall(verdict, evidence), verdict, evidence)

    def _evidence(self, time_points: Sequence[TimePoint]) -> Evidence:
        current, certainty, knowledge = time_points[-1], self.certainty, self.certainty.knowledge
        # A non-target that has swallowed a target is judged as that target.
        hosts = {current.of(lesion).merged_into for lesion in self.targets}
        grown = grown_non_targets(time_points, [n for n in self.non_targets if n not in hosts], certainty.criteria)
        progressed = [lesion for lesion in grown if certainty.is_sure(current, lesion)]
        equivocal = sorted({*self.found.equivocal, *grown} - set(progressed))
        remaining = [lesion for lesion in self.non_targets if current.of(lesion).presence is not Presence.ABSENT]
        new_before = {lesion for assessment in self.between for lesion in assessment.new}
        immunotherapies = self._of_kind(Therapy.IMMUNOTHERAPY)
        return Evidence(
            new_lesions=self.found,
            equivocal=equivocal,
            equivocal_and_measurable=[n for n in equivocal if reaches(current.of(n).size.long_axis_mm, self.limit_mm)],
            still_there=[lesion for lesion in remaining if lesion in new_before],
            progressed=progressed,
            remaining=remaining,
            ever_sure=[n for n in self.non_targets if any(certainty.is_sure(one, n) for one in time_points)],
            resected=self.resected,
            untreated=self._untreated(),
            partial=current.partial,
            immunotherapy=any(current.date <= (one.until or dt.date.max) for one in immunotherapies),
            steroids=knowledge.steroids.get(current.key),
            clinical=knowledge.clinical.get(current.key),
        )

    def _of_kind(self, therapy: Therapy) -> list[Treatment]:
        return [treatment for treatment in self.treatments if treatment.therapy is therapy]

    def _untreated(self) -> list[int]:
        """Once radiotherapy has been entered lesion by lesion, the lesions that it leaves out."""
        irradiated = {treatment.lesion for treatment in self._of_kind(Therapy.RADIOTHERAPY)}
        is_unsure = any(date < self.current.date for date in self.certainty.knowledge.unplaced_radiotherapy)
        if not irradiated or None in irradiated or is_unsure:
            return []
        return [lesion for lesion in self.current.observations if lesion not in irradiated]

    def _causes(self) -> tuple[Cause, ...]:
        """Of the limits on this exam, and on the baseline."""
        limits = (limit for one in self.time_points for seen in one.observations.values() for limit in seen.limits)
        causes = {one.cause for one in limits if one.poorer in (self.baseline.key, self.current.key)}
        return tuple(cause for cause in Cause if cause in causes and cause is not Cause.OUTLINE)

    def _notes(self) -> tuple[str, ...]:
        observations = self.current.observations.items()
        alike = [
            n
            for n, one in observations
            if n in self.targets and any(limit.cause is Cause.OUTLINE for limit in one.limits)
        ]
        return (
            (f"Outlined differently, but with the same enhancement, so counted as no change: {naming(alike)}.",)
            if alike
            else ()
        )

    def _has_lasted(self, category: Category) -> bool:
        for time_point, assessment in reversed(list(zip(self.time_points[1:-1], self.between, strict=True))):
            earlier = assessment.response.diameter if assessment.response else Category.NE
            if earlier is Category.NE:
                continue
            if earlier not in (category, Category.CR):
                return False
            if (self.current.date - time_point.date).days >= CONFIRMATION_DAYS:
                return True
        return False
