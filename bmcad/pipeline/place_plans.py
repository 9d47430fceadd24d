"""Align each approved plan with the patient's exams, and read its dose at each lesion."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from bmcad.errors import DamagedError
from bmcad.imaging.ct import align_ct
from bmcad.imaging.volume import Array, Volume, apply
from bmcad.radiotherapy.frames import reachable_from
from bmcad.radiotherapy.objects import Dose, SpatialRegistration, Target
from bmcad.radiotherapy.placed import Placement, StoredPlan
from bmcad.storage import exams, rt_objects
from bmcad.storage.heads import load_head, load_volume
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.history import Exam, History
from bmcad.tracking.matching import SQUARED_RADIUS_PER_VARIANCE

EXAMS_TRIED = 2


def place_plans(store: Store, transaction: Transaction, history: History) -> list[StoredPlan]:
    """Returns the plans whose placement has changed, for the caller to store."""
    approved = [stored for stored in history.plans if stored.plan.is_approved]
    if not (approved and history.analysed):
        return []
    placer, changed = _Placer(store, transaction, history), []
    for stored in approved:
        try:
            placement = placer.with_doses(stored, placer.aligned(stored))
        except DamagedError:
            placement = Placement(problem="its stored CT or dose is damaged")
        if placement != stored.placement:
            stored.placement = placement
            changed.append(stored)
    return changed


class _Placer:
    def __init__(self, store: Store, transaction: Transaction, history: History) -> None:
        self.store, self.transaction, self.history = store, transaction, history
        patient_id = history.patient.id
        self.registrations = [one.facts for one in rt_objects.of_patient(transaction, patient_id, SpatialRegistration)]
        self.doses = rt_objects.of_patient(transaction, patient_id, Dose)
        self.frames = {exam.id: exams.source(transaction, exam.id).frame_of_reference_uid for exam in history.analysed}

    def aligned(self, stored: StoredPlan) -> Placement:
        """By a shared frame of reference, by registration objects, or else by registering the planning CT."""
        day = stored.plan.date or dt.date.max
        nearest = sorted(self.history.analysed, key=lambda exam: _distance(exam.date or dt.date.max, day))
        reached = reachable_from(stored.frame_uid, self.registrations)
        for exam in nearest:
            if (frame := self.frames[exam.id]) in reached:
                method = "the exam's own frame of reference" if frame == stored.frame_uid else "its registration object"
                return Placement(exam.id, reached[frame].tolist(), method)
        return self._by_ct(stored.placement, nearest[:EXAMS_TRIED], reached)

    def _by_ct(self, before: Placement | None, tried: Sequence[Exam], reached: Mapping[str, Array]) -> Placement:
        cts = rt_objects.cts_in(self.transaction, reached)
        if not cts:
            return Placement(problem="neither its planning CT nor a registration with an exam has been received")
        kept = max(cts, key=lambda one: one.facts.images)
        to_ct, basis = reached[kept.facts.frame_uid], f"{kept.facts.uid} {kept.facts.images}"
        basis += f" {to_ct.round(3).tolist()}"
        for exam in tried:
            basis += f" {self.history.facts[exam.id].head_file}"
            if before and before.basis == basis and before.exam_id:
                return before
            if before and before.basis.startswith(basis):
                continue  # It has failed with this exam already.
            head = load_head(self.store, exam, self.history.facts[exam.id].whole_head_file)
            matrix = align_ct(head.levels, head.inside, load_volume(self.store, kept.study_uid, kept.file))
            if matrix is not None:
                return Placement(exam.id, (np.linalg.inv(matrix) @ to_ct).tolist(), "registering its CT", basis=basis)
        return Placement(problem="its planning CT could not be aligned with the exams", basis=basis)

    def with_doses(self, stored: StoredPlan, placement: Placement) -> Placement:
        own = [one for one in self.doses if one.facts.plan_uid == stored.plan.uid]
        own = [one for one in own if one.facts.frame_uid in (stored.frame_uid, "")]
        whole = [one for one in own if not one.facts.beams]
        parts = whole[-1:] or list({one.facts.beams: one for one in own}.values())
        if not (parts and placement.exam_id and placement.matrix):
            return placement
        grids = [load_volume(self.store, one.study_uid, one.file) for one in parts]
        dose = grids[0].with_voxels(sum(one.resample(grids[0].grid).voxels for one in grids))  # type: ignore[arg-type]
        at_outlines: dict[int, float] = {}
        for exam_id, outlines in self.history.outlines_of.items():
            if outlines and (to_exam := self.history.between(placement.exam_id, exam_id)) is not None:
                centres = [one.outline.centroid_lps_mm for one in outlines.values()]
                found = _gy_at(dose, apply(np.linalg.inv(to_exam @ placement.matrix), centres))
                at_outlines |= {key: gy for key, gy in zip(outlines, found, strict=True) if np.isfinite(gy)}
        targets = stored.structure_set.targets if stored.structure_set else ()
        at_targets = tuple(_at_centre_and_edge(dose, target) for target in targets)
        return replace(
            placement,
            highest_gy=round(float(dose.voxels.max()), 1),
            gy_at_outlines=at_outlines,
            gy_at_targets=at_targets,
        )


def _distance(exam_date: dt.date, plan_date: dt.date) -> tuple[bool, int]:
    """The exams before a plan come first: it was drawn on one of them."""
    return exam_date > plan_date, abs((exam_date - plan_date).days)


def _gy_at(dose: Volume, points_lps_mm: Array) -> list[float]:
    """Not a number outside the grid."""
    found = ndimage.map_coordinates(dose.voxels, dose.grid.to_index(points_lps_mm).T, np.float64, order=1, cval=np.nan)
    return found.round(1).tolist()


def _at_centre_and_edge(dose: Volume, target: Target) -> tuple[float, float]:
    variances, directions = np.linalg.eigh(target.covariance_mm2)
    reach = (directions * np.sqrt(SQUARED_RADIUS_PER_VARIANCE * variances)).T
    centre, *edge = np.nan_to_num(_gy_at(dose, target.centroid_lps_mm + np.vstack([np.zeros(3), reach, -reach])))
    return float(centre), float(np.median(edge))
