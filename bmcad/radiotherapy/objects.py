"""What bmcad keeps of each radiotherapy object. Points are in the object's own frame of reference."""

import datetime as dt
from dataclasses import dataclass

from bmcad.imaging.volume import Point

type Matrix = list[list[float]]


@dataclass(frozen=True)
class Prescription:
    dose_gy: float
    roi_number: int | None = None
    description: str = ""
    point_lps_mm: Point | None = None


@dataclass(frozen=True)
class Plan:
    uid: str
    frame_uid: str
    label: str
    date: dt.date | None
    is_approved: bool
    """For treating the patient, and not for checking a machine."""
    fractions: int | None
    prescriptions: tuple[Prescription, ...]
    isocentres_lps_mm: tuple[Point, ...]
    has_wide_fields: bool
    structure_set_uid: str
    predecessor_uids: tuple[str, ...]


@dataclass(frozen=True)
class Target:
    """One separate part of a target structure."""

    name: str
    roi_number: int
    centroid_lps_mm: Point
    covariance_mm2: tuple[Point, Point, Point]
    volume_mm3: float


@dataclass(frozen=True)
class StructureSet:
    uid: str
    frame_uid: str
    targets: tuple[Target, ...]


@dataclass(frozen=True)
class Dose:
    """Its grid is a stored file, in Gy."""

    uid: str
    frame_uid: str
    plan_uid: str
    beams: tuple[int, ...]
    """Those whose dose it holds; none where it holds the whole plan's."""


@dataclass(frozen=True)
class TreatmentRecord:
    uid: str
    frame_uid: str
    plan_uid: str
    date: dt.date | None
    fractions: tuple[int, ...]
    """The numbers of those that it says were delivered."""


@dataclass(frozen=True)
class SpatialRegistration:
    uid: str
    frame_uid: str
    matrices: dict[str, Matrix]
    """By frame of reference: from that frame to this object's."""


@dataclass(frozen=True)
class PlanningCt:
    """Its head is a stored file."""

    uid: str
    frame_uid: str
    images: int


type RtObject = Plan | StructureSet | Dose | TreatmentRecord | SpatialRegistration | PlanningCt
KINDS: dict[str, type[RtObject]] = {
    "plan": Plan,
    "structures": StructureSet,
    "dose": Dose,
    "record": TreatmentRecord,
    "registration": SpatialRegistration,
    "ct": PlanningCt,
}
