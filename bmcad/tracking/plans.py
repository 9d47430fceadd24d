"""Each plan as it stands: what it says, with what treatment records and people have added."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bmcad.imaging.volume import Point, apply, point
from bmcad.radiotherapy.placed import Placement, StoredPlan
from bmcad.radiotherapy.prescribing import only_dose_gy
from bmcad.rano.model import Therapy, Treatment
from bmcad.tracking.decisions import Details, InForce, Kind, PlanStatus
from bmcad.tracking.history import History
from bmcad.tracking.plan_lesions import Attribution, attribute
from bmcad.tracking.timeline import Timeline

SAME_COURSE_DAYS = 21
"""A person's entry this near to a plan for the same lesion is the same treatment."""


@dataclass(frozen=True, eq=False)
class PlanInForce:
    stored: StoredPlan
    status: PlanStatus
    date: dt.date | None
    fractions: int | None
    doses_gy: dict[int | None, float | None]
    """By lesion; None stands for the whole brain."""
    doubt: str | None

    @property
    def placement(self) -> Placement:
        return self.stored.placement or Placement()

    def treatments(self) -> Iterator[Treatment]:
        is_given, label = self.status is PlanStatus.GIVEN, self.stored.plan.label
        for lesion, dose_gy in self.doses_gy.items():
            if self.status.counts and self.date:
                yield Treatment(Therapy.RADIOTHERAPY, self.date, lesion, None, dose_gy, self.fractions, label, is_given)

    def isocentres_in(self, history: History, exam_id: int) -> list[Point]:
        anchor, matrix = self.placement.exam_id, self.placement.matrix
        to_exam = history.between(anchor, exam_id) if anchor and anchor in history.facts else None
        if to_exam is None or matrix is None:
            return []
        return [point(apply(to_exam @ matrix, one), 1) for one in self.stored.plan.isocentres_lps_mm]


def plans_in_force(decisions: InForce, timeline: Timeline) -> list[PlanInForce]:
    plans = timeline.history.plans
    replaced = {uid for stored in plans if stored.plan.is_approved for uid in stored.plan.predecessor_uids}
    found = []
    for stored in plans:
        said = [one.details for one in decisions.of(Kind.PLAN) if one.details.plan_uid == stored.plan.uid]
        found.append(_in_force(stored, said[::-1], stored.plan.uid in replaced, timeline))
    return sorted(found, key=lambda plan: plan.date or dt.date.max)


def _in_force(
    stored: StoredPlan, latest_first: Sequence[Details], is_replaced: bool, timeline: Timeline
) -> PlanInForce:
    """What a person said comes before a treatment record, and that before the plan."""
    plan, recorded = stored.plan, [record.date for record in stored.records if record.date]
    status = PlanStatus.GIVEN if stored.records else PlanStatus.REPLACED if is_replaced else PlanStatus.PLANNED
    status = next((PlanStatus(one.value) for one in latest_first if one.value), status)
    date = next((one.date for one in latest_first if one.date), min(recorded, default=plan.date))
    fractions = next((one.fractions for one in latest_first if one.fractions), plan.fractions)
    if not plan.is_approved or not status.counts:
        return PlanInForce(stored, status if plan.is_approved else PlanStatus.NOT_APPROVED, date, fractions, {}, None)
    found = attribute(stored, date, timeline) if date else Attribution(doubt="it has no date")
    doses_gy, doubt = found.doses_gy, found.doubt
    if date and (named := next((one.lesions for one in latest_first if one.lesions), None)):
        numbers = filter(None, map(timeline.number_now, named))
        doses_gy, doubt = {number: doses_gy.get(number, only_dose_gy(plan)) for number in numbers}, None
    if dose_gy := next((one.dose_gy for one in latest_first if one.dose_gy), None):
        doses_gy = dict.fromkeys(doses_gy, dose_gy)
    return PlanInForce(stored, status, date, fractions, doses_gy, doubt)


def with_planned(entered: Sequence[Treatment], plans: Sequence[PlanInForce]) -> tuple[Treatment, ...]:
    """Where a person has entered a planned treatment, their entry stands, and the plan fills in what it lacks."""
    merged, unclaimed = list(entered), set(range(len(entered)))
    for planned in (treatment for plan in plans for treatment in plan.treatments()):
        same = [index for index in unclaimed if _are_one(merged[index], planned)]
        if not same:
            merged.append(planned)
            continue
        index = min(same, key=lambda index: abs(merged[index].date - planned.date))
        own = merged[index]
        merged[index] = replace(
            own, dose_gy=own.dose_gy or planned.dose_gy, fractions=own.fractions or planned.fractions
        )
        unclaimed.remove(index)
    return tuple(merged)


def _are_one(entered: Treatment, planned: Treatment) -> bool:
    is_near = abs((entered.date - planned.date).days) <= SAME_COURSE_DAYS
    return is_near and (entered.therapy, entered.lesion) == (planned.therapy, planned.lesion)


@dataclass(frozen=True)
class EarlierDose:
    gy: float
    is_partial: bool
    """There was other radiotherapy, whose dose at this site is not known."""


def earlier_dose(
    outline_key: int, today: dt.date, plans: Sequence[PlanInForce], treatments: Sequence[Treatment]
) -> EarlierDose | None:
    """Physical doses, simply added. Without its dose grid, only a course to the whole brain says anything."""
    past = [plan for plan in plans if plan.status.counts and (plan.date or dt.date.min) < today]
    with_grids = [plan for plan in past if plan.date and outline_key in plan.placement.gy_at_outlines]
    in_grids = [treatment for plan in with_grids for treatment in plan.treatments()]
    courses = (one for one in treatments if one.therapy is Therapy.RADIOTHERAPY and one.date < today)
    others = [one for one in courses if not any(_are_one(one, planned) for planned in in_grids)]
    doses_gy: list[float | None] = [plan.placement.gy_at_outlines[outline_key] for plan in with_grids]
    doses_gy += [one.dose_gy if one.lesion is None else None for one in others]
    doses_gy += [None for plan in past if plan not in with_grids and None not in plan.doses_gy]
    known_gy = [dose_gy for dose_gy in doses_gy if dose_gy is not None]
    return EarlierDose(round(sum(known_gy), 1), is_partial=None in doses_gy) if known_gy else None
