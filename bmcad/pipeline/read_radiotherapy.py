"""Take in a study's radiotherapy objects and planning CT."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from pydicom import uid

from bmcad import limits
from bmcad.dicom import radiotherapy
from bmcad.dicom.contours import TARGET_TYPES, DrawnOn, Structure, possible_targets, read_structures
from bmcad.dicom.ct import read_ct
from bmcad.dicom.files import Instance, group_by
from bmcad.dicom.header import Study, is_own, text
from bmcad.errors import BmcadError, CorruptError, NotBrainError, UnsuitableError
from bmcad.imaging import ct
from bmcad.imaging.components import components
from bmcad.imaging.volume import Grid, Volume, point
from bmcad.radiotherapy.objects import PlanningCt, RtObject, StructureSet, Target
from bmcad.segmentation.labels import names_a_target
from bmcad.storage import rt_objects
from bmcad.storage.heads import save_volume
from bmcad.storage.store import Store, Transaction

FINE_MM, COARSE_MM = 1, 3
COARSE_FROM_MM = 100
"""The width of a contour from which its structure is drawn coarsely."""
WIDEST_FINE_MM = 250


@dataclass
class Radiotherapy:
    objects: list[tuple[Study, RtObject, str | None]] = field(default_factory=list)
    """Each with its stored file, if it has one."""
    problems: list[BmcadError] = field(default_factory=list)

    def record(self, transaction: Transaction) -> None:
        for study, facts, file in self.objects:
            rt_objects.save(transaction, study, facts, file)

    @property
    def failure(self) -> BmcadError | None:
        return next((problem for problem in self.problems if not isinstance(problem, UnsuitableError)), None)

    @property
    def problem(self) -> BmcadError | None:
        """What to say of a study that holds nothing else."""
        if self.failure:
            return self.failure
        if any(not isinstance(facts, PlanningCt) for _, facts, _ in self.objects):
            return None
        if self.objects:
            return NotBrainError("it is a CT, which is kept for a while in case a plan names it")
        return self.problems[0] if self.problems else NotBrainError("it holds nothing that bmcad uses")


def is_radiotherapy(instance: Instance) -> bool:
    return text(instance.header, "SOPClassUID") in radiotherapy.RADIOTHERAPY_CLASSES and not is_own(instance.header)


def read_radiotherapy(store: Store, instances: Sequence[Instance]) -> Radiotherapy:
    """One object that cannot be read costs no other."""
    found = Radiotherapy()
    images = [one for one in instances if text(one.header, "SOPClassUID") in radiotherapy.CT_CLASSES]
    others = set(instances) - set(images)
    for group in (*group_by(images, "SeriesInstanceUID").values(), *([one] for one in instances if one in others)):
        study = Study.read(group[0].header)
        try:
            facts, volume = _read(group)
        except BmcadError as error:
            found.problems.append(error)
        else:
            found.objects.append((study, facts, save_volume(store, study.uid, "rt", volume) if volume else None))
    return found


def _read(group: Sequence[Instance]) -> tuple[RtObject, Volume | None]:
    header = group[0].header
    sop_class = text(header, "SOPClassUID")
    if sop_class in radiotherapy.CT_CLASSES:
        if (head := ct.head_of(read_ct(group, ct.STORED_MM))) is None:
            raise NotBrainError("it is a CT that shows no brain")
        return PlanningCt(text(header, "SeriesInstanceUID"), text(header, "FrameOfReferenceUID"), len(group)), head
    if sop_class in radiotherapy.PLAN_CLASSES:
        return radiotherapy.read_plan(header), None
    if sop_class in radiotherapy.RECORD_CLASSES:
        return radiotherapy.read_record(header), None
    if sop_class == uid.SpatialRegistrationStorage:
        return radiotherapy.read_registration(header), None
    if sop_class == uid.RTStructureSetStorage:
        return _structure_set(group[0]), None
    if (dose := radiotherapy.read_dose(group[0])) is None:
        raise UnsuitableError("its dose is not a grid in Gy for one plan")
    return dose


def _structure_set(instance: Instance) -> StructureSet:
    possible = (one for one in possible_targets(read_structures(instance.path)) if one.contours)
    targets: list[Target] = []
    for structure in possible:
        if names_a_target(structure.name, is_typed_as_one=structure.kind in TARGET_TYPES):
            targets += _parts(structure)
        if len(targets) > limits.TARGETS:
            raise CorruptError(f"a structure set has over {limits.TARGETS} targets")
    frames = DrawnOn.read(instance.header).frame_uids
    if len(frames) != 1:
        raise CorruptError(f"a structure set names {len(frames)} frames of reference")
    return StructureSet(text(instance.header, "SOPInstanceUID"), min(frames), tuple(targets))


def _parts(structure: Structure) -> Iterator[Target]:
    assert structure.contours
    points = np.concatenate(structure.contours)
    widest_mm, span_mm = max(np.ptp(one, axis=0).max() for one in structure.contours), np.ptp(points, axis=0).max()
    if span_mm > limits.FIELD_OF_VIEW_MM:
        return
    step_mm = COARSE_MM if widest_mm > COARSE_FROM_MM or span_mm > WIDEST_FINE_MM else FINE_MM
    # Off the contours' own planes, so that each stands for the slab up to the next.
    grid = Grid.around(points, step_mm, margin_mm=2.3 * step_mm)
    for box, own in components(structure.mask_on(grid), 0):
        cloud = grid.crop(box).to_lps(np.argwhere(own))
        first, second, third = (point(row, 3) for row in np.cov(cloud.T, bias=True) + np.eye(3) * step_mm**2 / 12)
        yield Target(
            structure.name, structure.number, point(cloud.mean(0)), (first, second, third), len(cloud) * step_mm**3
        )
