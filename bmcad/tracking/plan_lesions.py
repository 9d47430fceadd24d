"""Which lesions a placed plan treats: by its targets, else by its dose, else by its isocentres."""

import datetime as dt
import math
from dataclasses import dataclass, field

import numpy as np

from bmcad.imaging.volume import Array, apply
from bmcad.radiotherapy.objects import Target
from bmcad.radiotherapy.placed import Placement, StoredPlan
from bmcad.radiotherapy.prescribing import least_treated_gy, only_dose_gy, treated_targets
from bmcad.rano.model import Presence
from bmcad.tracking.matching import Distances, Ellipsoid
from bmcad.tracking.timeline import Timeline
from bmcad.tracking.tracks import TrackPoint

ALIGNMENT_SLACK_MM = 2
WHOLE_BRAIN_FROM_MM3 = 500_000
WHOLE_BRAIN_OFF_CENTRE_MM = 60


@dataclass(frozen=True)
class Attribution:
    doses_gy: dict[int | None, float | None] = field(default_factory=dict)
    """By lesion; None stands for the whole brain."""
    doubt: str | None = None
    """Why it may have treated other lesions."""


def attribute(stored: StoredPlan, date: dt.date, timeline: Timeline) -> Attribution:
    placement, history = stored.placement, timeline.history
    if placement is None or placement.exam_id not in history.facts:
        return Attribution(doubt=(placement and placement.problem) or "it has not been aligned with the exams yet")
    scene = _Scene(placement, date, timeline)
    if stored.structure_set and stored.structure_set.targets:
        shares_its_set = (
            sum(one.plan.is_approved and one.structure_set == stored.structure_set for one in history.plans) > 1
        )
        treated = treated_targets(stored.plan, stored.structure_set.targets, placement, shares_its_set)
        return Attribution(scene.in_targets(treated.doses_gy), treated.doubt)
    if placement.highest_gy is not None:
        least_gy = least_treated_gy(stored.plan, placement.highest_gy)
        return Attribution(dict.fromkeys(scene.with_dose(least_gy), only_dose_gy(stored.plan)))
    return _by_isocentres(stored, scene)


def _by_isocentres(stored: StoredPlan, scene: _Scene) -> Attribution:
    plan = stored.plan
    lacking = "its structure set and dose have not been received"
    if plan.has_wide_fields or not plan.isocentres_lps_mm or len(plan.prescriptions) > len(plan.isocentres_lps_mm):
        return Attribution(doubt=f"{lacking}, and it treats more than what lies at an isocentre")
    found = [scene.at(Ellipsoid(np.array(point), np.eye(3) / 100)) for point in plan.isocentres_lps_mm]
    doubt = (
        None if all(len(lesions) == 1 for lesions in found) else f"{lacking}, and an isocentre lies in no single lesion"
    )
    return Attribution({lesions[0]: only_dose_gy(plan) for lesions in found if len(lesions) == 1}, doubt)


class _Scene:
    """The lesions around a plan's date, in its frame of reference."""

    def __init__(self, placement: Placement, date: dt.date, timeline: Timeline) -> None:
        assert placement.exam_id and placement.matrix
        self.placement, history = placement, timeline.history
        to_exams = {exam: history.between(placement.exam_id, exam.id) for exam in timeline.exams if exam.date}
        self.to_plan: dict[int, Array] = {
            exam.id: np.linalg.inv(matrix @ placement.matrix) for exam, matrix in to_exams.items() if matrix is not None
        }
        before = [exam.id for exam in to_exams if exam.id in self.to_plan and exam.date and exam.date <= date]
        after = [key for key in self.to_plan if key not in before]
        self.known = self._points(timeline, before[-1:])
        self.found_next = {n: one for n, one in self._points(timeline, after[:1]).items() if one[1].is_first}
        """These may have been seen first on a planning scan that the node never got."""
        self.brain_centre = apply(np.linalg.inv(placement.matrix), history.facts[placement.exam_id].midline[0])

    def at(self, site: Ellipsoid) -> list[int]:
        for points in (self.known, self.found_next):
            between = Distances([site], [place for place, _ in points.values()])
            is_there = (between.apart <= between.larger_radius + ALIGNMENT_SLACK_MM)[0]
            if is_there.any():
                return [number for number, there in zip(points, is_there, strict=True) if there]
        return []

    def in_targets(self, targets: dict[Target, float | None]) -> dict[int | None, float | None]:
        doses: dict[int | None, float | None] = {}
        for target, dose_gy in sorted(targets.items(), key=lambda item: item[1] or 0):
            if target.volume_mm3 < WHOLE_BRAIN_FROM_MM3:
                doses |= dict.fromkeys(self.at(Ellipsoid.of(target)), dose_gy)
            elif math.dist(target.centroid_lps_mm, self.brain_centre) < WHOLE_BRAIN_OFF_CENTRE_MM:
                doses[None] = dose_gy
        return doses

    def with_dose(self, least_gy: float) -> list[int | None]:
        doses = self.placement.gy_at_outlines
        points = (self.known or self.found_next).items()
        return [
            number for number, (_, point) in points if any(doses.get(key, 0) >= least_gy for key in point.outline_keys)
        ]

    def _points(self, timeline: Timeline, exam_ids: list[int]) -> dict[int, tuple[Ellipsoid, TrackPoint]]:
        return {
            number: (point.place.moved(self.to_plan[exam_id]), point)
            for exam_id in exam_ids
            for number, point in timeline.points[exam_id].items()
            if point.presence is not Presence.ABSENT
        }
