"""Target lesions: which they are, and what their sum says."""

from collections.abc import Sequence
from dataclasses import dataclass

from bmcad.rano import criteria as c
from bmcad.rano.criteria import Criteria, Scale, reaches
from bmcad.rano.model import Category, Knowledge, Presence, Size, Sums, Therapy, TimePoint, naming

RELIABLE_OUTLINE_CONFIDENCE = 0.1


def measurable_limit_mm(baseline: TimePoint, criteria: Criteria) -> int:
    if criteria.measurable_mm != "auto":
        return criteria.measurable_mm
    return c.MODIFIED_MEASURABLE_MM if reaches(c.MODIFIED_MAX_SLICE_MM, baseline.slice_mm) else c.MEASURABLE_MM


def is_measurable(size: Size, slice_mm: float, limit_mm: int) -> bool:
    return (
        reaches(size.long_axis_mm, max(limit_mm, 2 * slice_mm))
        and reaches(size.short_axis_mm, c.MEASURABLE_SHORT_AXIS_MM)
        and size.slices >= c.MEASURABLE_SLICES
    )


def choose_targets(
    time_points: Sequence[TimePoint], equivocal: Sequence[int], knowledge: Knowledge, criteria: Criteria
) -> tuple[int, ...]:
    """The targets of the last time point, as a baseline."""
    baseline = time_points[-1]
    shown = [lesion for lesion, observation in baseline.observations.items() if observation.shown]
    if baseline.key in knowledge.targets:
        return tuple(lesion for lesion in knowledge.targets[baseline.key] if lesion in shown)
    limit_mm = measurable_limit_mm(baseline, criteria)
    eligible = [
        lesion
        for lesion in shown
        if lesion not in equivocal
        and not baseline.of(lesion).dural
        and is_measurable(baseline.of(lesion).size, baseline.slice_mm, limit_mm)
        and _untreated_or_regrown(lesion, time_points, knowledge, criteria)
    ]
    eligible.sort(key=lambda lesion: (-baseline.of(lesion).size.long_axis_mm, -baseline.of(lesion).size.volume_mm3))
    return tuple(eligible[: c.MAX_TARGETS])


def _untreated_or_regrown(
    lesion: int, time_points: Sequence[TimePoint], knowledge: Knowledge, criteria: Criteria
) -> bool:
    baseline = time_points[-1]
    first_seen = next(time_point.date for time_point in time_points if time_point.of(lesion).shown)
    dates = [
        treatment.date
        for treatment in knowledge.treatments
        if treatment.therapy in (Therapy.RADIOTHERAPY, Therapy.RESECTION)
        and treatment.date < baseline.date
        and (treatment.lesion == lesion or (treatment.lesion is None and first_seen <= treatment.date))
    ]
    if not dates:
        return True
    since = max((index for index, time_point in enumerate(time_points) if time_point.date <= max(dates)), default=0)
    smallest = min(
        v.of(lesion).size.long_axis_mm for v in time_points[since:] if is_measured(v, lesion) or v is baseline
    )
    return reaches(baseline.of(lesion).size.long_axis_mm - smallest, criteria.growth_mm)


def is_measured(time_point: TimePoint, lesion: int) -> bool:
    """Whether the lesion has a size of its own here, zero included, that later growth may be counted from."""
    observation = time_point.of(lesion)
    if observation.presence is Presence.FAINT:
        return observation.confidence >= RELIABLE_OUTLINE_CONFIDENCE
    return observation.presence in (Presence.SEEN, Presence.ABSENT)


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


def judge_targets(
    time_points: Sequence[TimePoint], targets: Sequence[int], scale: Scale, had_cr: bool
) -> TargetVerdict:
    """The last time point against the first, which is the baseline, and the nadir between them."""
    baseline, current = time_points[0], time_points[-1]

    def value(time_point: TimePoint, lesion: int) -> float:
        now: float = getattr(time_point.of(lesion).size, scale.attribute)
        before: float = getattr(baseline.of(lesion).size, scale.attribute)
        small = scale is c.DIAMETER and 0 < now < c.MEASURABLE_MM
        return before if small and not reaches(abs(now - before), c.SMALL_TARGET_CHANGE_MM) else now

    def total(time_point: TimePoint, lesions: Sequence[int] = targets) -> float:
        return sum(value(time_point, mass) for mass in masses(time_point, lesions))

    complete = [
        time_point
        for time_point in time_points[1:-1]
        if all(is_measured(time_point, mass) for mass in masses(time_point, targets))
    ]
    nadir = min([baseline, *complete], key=total)
    sums = Sums(round(total(current), 1), round(total(baseline), 1), round(total(nadir), 1))
    grown = [
        mass
        for mass, members in masses(current, targets).items()
        if reaches(value(current, mass) - total(nadir, list({mass, *members})), scale.one_lesion_rise)
    ]
    returned = [lesion for lesion in targets if current.of(lesion).presence is Presence.SEEN]
    unseen = [lesion for lesion in targets if current.of(lesion).presence is Presence.NOT_IMAGED]
    stated = f"{scale.name} {sums.current:g} {scale.unit}"
    against_baseline = f"{stated}, {_change(sums.current, sums.baseline)} the baseline's {sums.baseline:g} {scale.unit}"

    if grown and reaches(sums.current, sums.nadir * (1 + scale.progression_rise)):
        against_nadir = f"{stated}, {_change(sums.current, sums.nadir)} the nadir's {sums.nadir:g} {scale.unit}"
        rise = f"{naming(grown)} up {scale.one_lesion_rise:g} {scale.unit} or more"
        return TargetVerdict(Category.PD, f"{against_nadir}, with {rise}", sums)
    if had_cr and returned:
        return TargetVerdict(Category.PD, f"Target {naming(returned)} came back after a complete response", sums)
    if unseen:
        return TargetVerdict(Category.NE, f"These images could not show target {naming(unseen)}", sums)
    if sums.current == 0:
        return TargetVerdict(Category.CR, "No target lesion remains", sums)
    responded = reaches(sums.baseline * (1 - scale.response_fall), sums.current)
    return TargetVerdict(Category.PR if responded else Category.SD, against_baseline, sums)


def _change(now: float, before: float) -> str:
    if before == 0:
        return "up from"
    percent = 100 * (now / before - 1)
    return "the same as" if now == before else f"{'up' if percent > 0 else 'down'} {abs(percent):.1f}% from"
