"""Target lesions: which they are, and what their sum says."""

from collections.abc import Sequence
from dataclasses import dataclass

from bmcad.rano import criteria as c
from bmcad.rano.criteria import Criteria, Scale, reaches
from bmcad.rano.model import Category, Knowledge, Presence, Size, Sums, Therapy, Visit, naming

RELIABLE_OUTLINE_CONFIDENCE = 0.1


def measurable_limit_mm(baseline: Visit, criteria: Criteria) -> int:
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
    visits: Sequence[Visit], equivocal: Sequence[int], knowledge: Knowledge, criteria: Criteria
) -> tuple[int, ...]:
    """The targets of the last visit, as a baseline."""
    baseline = visits[-1]
    shown = [lesion for lesion, sighting in baseline.sightings.items() if sighting.shown]
    if baseline.key in knowledge.targets:
        return tuple(lesion for lesion in knowledge.targets[baseline.key] if lesion in shown)
    limit_mm = measurable_limit_mm(baseline, criteria)
    eligible = [
        lesion
        for lesion in shown
        if lesion not in equivocal
        and not baseline.of(lesion).dural
        and is_measurable(baseline.of(lesion).size, baseline.slice_mm, limit_mm)
        and _untreated_or_regrown(lesion, visits, knowledge, criteria)
    ]
    eligible.sort(key=lambda lesion: (-baseline.of(lesion).size.long_axis_mm, -baseline.of(lesion).size.volume_mm3))
    return tuple(eligible[: c.MAX_TARGETS])


def _untreated_or_regrown(lesion: int, visits: Sequence[Visit], knowledge: Knowledge, criteria: Criteria) -> bool:
    baseline = visits[-1]
    first_seen = next(visit.date for visit in visits if visit.of(lesion).shown)
    dates = [
        treatment.date
        for treatment in knowledge.treatments
        if treatment.therapy in (Therapy.RADIOTHERAPY, Therapy.RESECTION)
        and treatment.date < baseline.date
        and (treatment.lesion == lesion or (treatment.lesion is None and first_seen <= treatment.date))
    ]
    if not dates:
        return True
    since = max((index for index, visit in enumerate(visits) if visit.date <= max(dates)), default=0)
    smallest = min(v.of(lesion).size.long_axis_mm for v in visits[since:] if is_measured(v, lesion) or v is baseline)
    return reaches(baseline.of(lesion).size.long_axis_mm - smallest, criteria.growth_mm)


def is_measured(visit: Visit, lesion: int) -> bool:
    """Whether the lesion has a size of its own here, zero included, that later growth may be counted from."""
    sighting = visit.of(lesion)
    if sighting.presence is Presence.FAINT:
        return sighting.confidence >= RELIABLE_OUTLINE_CONFIDENCE
    return sighting.presence in (Presence.SEEN, Presence.ABSENT)


def masses(visit: Visit, lesions: Sequence[int]) -> dict[int, list[int]]:
    """The lesions, grouped under the one whose outline holds them at this visit."""
    groups: dict[int, list[int]] = {}
    for lesion in lesions:
        groups.setdefault(visit.of(lesion).merged_into or lesion, []).append(lesion)
    return groups


@dataclass(frozen=True)
class TargetVerdict:
    category: Category
    reason: str
    sums: Sums


def judge_targets(visits: Sequence[Visit], targets: Sequence[int], scale: Scale, had_cr: bool) -> TargetVerdict:
    """The last visit against the first, which is the baseline, and the nadir between them."""
    baseline, current = visits[0], visits[-1]

    def value(visit: Visit, lesion: int) -> float:
        now: float = getattr(visit.of(lesion).size, scale.field)
        before: float = getattr(baseline.of(lesion).size, scale.field)
        small = scale is c.DIAMETER and 0 < now < c.MEASURABLE_MM
        return before if small and not reaches(abs(now - before), c.SMALL_TARGET_CHANGE_MM) else now

    def total(visit: Visit, lesions: Sequence[int] = targets) -> float:
        return sum(value(visit, mass) for mass in masses(visit, lesions))

    complete = [visit for visit in visits[1:-1] if all(is_measured(visit, mass) for mass in masses(visit, targets))]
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
