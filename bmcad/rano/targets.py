"""Target lesions: which they are, and what their sum says."""

from collections.abc import Sequence
from dataclasses import dataclass

from bmcad.rano import criteria as c
from bmcad.rano.certainty import Certainty, is_measured
from bmcad.rano.criteria import Criteria, Scale, reaches
from bmcad.rano.lesion_course import local_treatments
from bmcad.rano.model import Category, Presence, Size, Sums, TimePoint, naming


def measurable_limit_mm(baseline: TimePoint, criteria: Criteria) -> int:
    if criteria.measurable_mm != "auto":
        return criteria.measurable_mm
    return c.MODIFIED_MEASURABLE_MM if reaches(c.MODIFIED_MAX_SLICE_MM, baseline.slice_mm) else c.MEASURABLE_MM


def is_measurable(size: Size, slice_mm: float, limit_mm: int) -> bool:
    return (
        reaches(size.long_axis_mm, max(limit_mm, c.MEASURABLE_SLICES * slice_mm))
        and reaches(size.short_axis_mm, c.MEASURABLE_SHORT_AXIS_MM)
        and size.slices >= c.MEASURABLE_SLICES
    )


def choose_targets(time_points: Sequence[TimePoint], equivocal: Sequence[int], certainty: Certainty) -> tuple[int, ...]:
    """The targets of the last time point, as a baseline."""
    baseline, chosen = time_points[-1], certainty.knowledge.targets
    if baseline.key in chosen:
        return tuple(lesion for lesion in chosen[baseline.key] if baseline.of(lesion).shown)
    limit_mm = measurable_limit_mm(baseline, certainty.criteria)
    eligible = [
        lesion
        for lesion, observation in baseline.observations.items()
        if certainty.is_sure(baseline, lesion)
        and lesion not in equivocal
        and not observation.dural
        and is_measurable(observation.size, baseline.slice_mm, limit_mm)
        and _untreated_or_regrown(lesion, time_points, certainty)
    ]
    eligible.sort(key=lambda lesion: (-baseline.of(lesion).size.long_axis_mm, -baseline.of(lesion).size.volume_mm3))
    return tuple(eligible[: c.MAX_TARGETS])


def _untreated_or_regrown(lesion: int, time_points: Sequence[TimePoint], certainty: Certainty) -> bool:
    baseline = time_points[-1]
    first_seen = next(time_point.date for time_point in time_points if time_point.of(lesion).shown)
    dates = [one.date for one in local_treatments(lesion, first_seen, certainty.knowledge) if one.date < baseline.date]
    if not dates:
        return True
    since = max((index for index, one in enumerate(time_points) if one.date <= max(dates)), default=0)
    measured = [one for one in time_points[since:] if is_measured(one, lesion) or one is baseline]
    smallest_mm = min(one.of(lesion).size.long_axis_mm for one in measured)
    return reaches(baseline.of(lesion).size.long_axis_mm - smallest_mm, certainty.criteria.growth_mm)


def masses(time_point: TimePoint, lesions: Sequence[int]) -> dict[int, list[int]]:
    """The lesions, grouped under the one whose outline holds them at this time point."""
    groups: dict[int, list[int]] = {}
    for lesion in lesions:
        groups.setdefault(time_point.of(lesion).merged_into or lesion, []).append(lesion)
    return groups


@dataclass(frozen=True)
class TargetVerdict:
    category: Category
    reason: str
    sums: Sums
    counted: dict[int, float]
    """What each mass adds to the current sum."""
    grown: tuple[int, ...] = ()


class Targets:
    """A baseline's targets on one scale. The first time point is the baseline, and the last is the one to judge."""

    def __init__(
        self, time_points: Sequence[TimePoint], lesions: Sequence[int], scale: Scale, certainty: Certainty
    ) -> None:
        self.baseline, self.current = time_points[0], time_points[-1]
        self.lesions, self.scale, self.certainty = lesions, scale, certainty
        is_modified = measurable_limit_mm(self.baseline, certainty.criteria) == c.MODIFIED_MEASURABLE_MM
        self.ignores_small_changes = is_modified and scale is c.DIAMETER
        complete = [one for one in time_points[1:-1] if all(is_measured(one, mass) for mass in masses(one, lesions))]
        self.nadir = min([self.baseline, *complete], key=self._total)
        self.sums = Sums(*(round(self._total(one), 1) for one in (self.current, self.baseline, self.nadir)))
        self.counted = {mass: self._value(self.current, mass) for mass in masses(self.current, lesions)}

    def judge(self, had_cr: bool) -> TargetVerdict:
        category, reason, grown = self._progression(had_cr) or (*self._response(), [])
        return TargetVerdict(category, reason, self.sums, self.counted, tuple(grown))

    def _progression(self, had_cr: bool) -> tuple[Category, str, list[int]] | None:
        """PD, or NE where it would rest on a lesion that the model doubts."""
        current, scale, sums = self.current, self.scale, self.sums
        grown = [
            mass
            for mass, members in masses(current, self.lesions).items()
            if reaches(self.counted[mass] - self._total(self.nadir, list({mass, *members})), scale.one_lesion_rise)
        ]
        if grown and reaches(sums.current, sums.nadir * (1 + scale.progression_rise)):
            stated = self._against("nadir", sums.nadir)
            if sure := [mass for mass in grown if self.certainty.is_sure(current, mass)]:
                return (
                    Category.PD,
                    f"{stated}, with {naming(sure)} up {scale.one_lesion_rise:g} {scale.unit} or more",
                    sure,
                )
            return Category.NE, f"{stated}, but that rests on {naming(grown)}, which the model doubts", []
        if had_cr and (returned := [lesion for lesion in self.lesions if self.certainty.is_sure(current, lesion)]):
            return Category.PD, f"Target {naming(returned)} came back after a complete response", returned
        return None

    def _response(self) -> tuple[Category, str]:
        sums = self.sums
        if unseen := [lesion for lesion in self.lesions if self.current.of(lesion).presence is Presence.NOT_IMAGED]:
            return Category.NE, f"These images could not show target {naming(unseen)}"
        if sums.current == 0:
            return Category.CR, "No target lesion remains"
        responded = reaches(sums.baseline * (1 - self.scale.response_fall), sums.current)
        return Category.PR if responded else Category.SD, self._against("baseline", sums.baseline)

    def _value(self, time_point: TimePoint, lesion: int) -> float:
        now: float = getattr(time_point.of(lesion).size, self.scale.attribute)
        before: float = getattr(self.baseline.of(lesion).size, self.scale.attribute)
        is_small_change = 0 < now < c.MEASURABLE_MM and not reaches(abs(now - before), c.SMALL_TARGET_CHANGE_MM)
        return before if self.ignores_small_changes and is_small_change else now

    def _total(self, time_point: TimePoint, lesions: Sequence[int] = ()) -> float:
        return sum(self._value(time_point, mass) for mass in masses(time_point, lesions or self.lesions))

    def _against(self, name: str, before: float) -> str:
        now, unit = self.sums.current, self.scale.unit
        return f"{self.scale.name} {now:g} {unit}, {_change(now, before)} the {name}'s {before:g} {unit}"


def _change(now: float, before: float) -> str:
    if now == before:
        return "the same as"
    if before == 0:
        return "up from"
    percent = 100 * (now / before - 1)
    return f"{'up' if percent > 0 else 'down'} {abs(percent):.1f}% from"
