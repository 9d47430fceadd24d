"""Which of a structure set's targets a plan treats, and with what dose. One set may serve several plans."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bmcad.imaging.volume import Point
from bmcad.radiotherapy.objects import Plan, Prescription, Target
from bmcad.radiotherapy.placed import Placement

TREATED_SHARE = 0.8
"""Of the lowest prescription: the least dose at the centre of something that was treated."""
PRESCRIBED_SHARE = 0.6
"""Of the highest dose, in place of a prescription that is not stated."""
POINT_SLACK_MM = 2


@dataclass(frozen=True)
class Treated:
    doses_gy: dict[Target, float | None]
    doubt: str | None = None
    """Why other targets may have been treated too."""


def least_treated_gy(plan: Plan, highest_gy: float) -> float:
    return TREATED_SHARE * min((one.dose_gy for one in plan.prescriptions), default=PRESCRIBED_SHARE * highest_gy)


def only_dose_gy(plan: Plan) -> float | None:
    doses = {one.dose_gy for one in plan.prescriptions}
    return doses.pop() if len(doses) == 1 else None


def treated_targets(plan: Plan, targets: Sequence[Target], placement: Placement, shares_its_set: bool) -> Treated:
    """By the best evidence that there is: the dose, the prescriptions, the isocentres, or the set itself."""
    named = {target: dose_gy for target in targets if (dose_gy := _prescribed_gy(plan, target))}
    if placement.highest_gy is not None and len(placement.gy_at_targets) == len(targets):
        least_gy = least_treated_gy(plan, placement.highest_gy)
        doses = zip(targets, placement.gy_at_targets, strict=True)
        return Treated(
            {one: named.get(one) or _nearest_gy(plan, edge) for one, (centre, edge) in doses if centre >= least_gy}
        )
    isocentres = plan.isocentres_lps_mm
    at_isocentres = [target for target in targets if any(_holds(target, point) for point in isocentres)]
    each_has_its_own = bool(isocentres) and all(
        any(_holds(one, point) for one in at_isocentres) for point in isocentres
    )
    if named:
        # Some systems name only the first target of a plan that treats several from one isocentre.
        is_first_only = len(plan.prescriptions) == 1 and not each_has_its_own and _lie_apart(targets, list(named))
        return Treated({**named}, "it prescribes to one target, and may treat others" if is_first_only else None)
    if each_has_its_own and len(plan.prescriptions) <= len(isocentres):
        return Treated(dict.fromkeys(at_isocentres, only_dose_gy(plan)))
    if shares_its_set:
        return Treated(
            {}, "it shares its structures with another plan, and without its dose nothing says which it treats"
        )
    return Treated(dict.fromkeys(targets, only_dose_gy(plan)))


def _prescribed_gy(plan: Plan, target: Target) -> float | None:
    def is_for(prescription: Prescription) -> bool:
        if prescription.roi_number is not None:
            return prescription.roi_number == target.roi_number
        is_named = bool(_plain(target.name)) and _plain(prescription.description) == _plain(target.name)
        return is_named or (prescription.point_lps_mm is not None and _holds(target, prescription.point_lps_mm))

    return max((one.dose_gy for one in plan.prescriptions if is_for(one)), default=None)


def _nearest_gy(plan: Plan, edge_gy: float) -> float | None:
    """A dose is prescribed to a target's edge."""
    return min((one.dose_gy for one in plan.prescriptions), key=lambda gy: abs(gy - edge_gy), default=None)


def _lie_apart(targets: Sequence[Target], chosen: Sequence[Target]) -> bool:
    """Whether any is more than another margin around a chosen one."""
    return any(not any(_holds(one, target.centroid_lps_mm) for one in chosen) for target in targets)


def _holds(target: Target, point: Point) -> bool:
    radius_mm = np.cbrt(3 * target.volume_mm3 / (4 * math.pi))
    return bool(math.dist(target.centroid_lps_mm, point) <= radius_mm + POINT_SLACK_MM)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
