"""Plans, doses, treatment records and registrations, as planning systems write them."""

import numpy as np
from pydicom import Dataset, uid

from bmcad import limits
from bmcad.dicom.files import Instance
from bmcad.dicom.header import date, item, items, number, numbers, text
from bmcad.errors import CorruptError
from bmcad.imaging.volume import Array, Grid, Point, Volume, point
from bmcad.radiotherapy.objects import Dose, Plan, Prescription, SpatialRegistration, TreatmentRecord

PLAN_CLASSES = (uid.RTPlanStorage, uid.RTIonPlanStorage)
RECORD_CLASSES = (
    uid.RTBeamsTreatmentRecordStorage,
    uid.RTIonBeamsTreatmentRecordStorage,
    uid.RTTreatmentSummaryRecordStorage,
)
CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage)
RADIOTHERAPY_CLASSES = (
    *PLAN_CLASSES,
    *RECORD_CLASSES,
    *CT_CLASSES,
    uid.RTStructureSetStorage,
    uid.RTDoseStorage,
    uid.SpatialRegistrationStorage,
)
NOT_FOR_THE_PATIENT = ("VERIFICATION", "MACHINE_QA", "SERVICE")
TREATING = ("TREATMENT", "CONTINUATION", "")
WIDE_FIELD_MM = 150
HIGHEST_DOSE_GY = 200
MOST_FRACTIONS = 100
FARTHEST_MM = 1e4
LABEL_LENGTH = 64


def read_plan(header: Dataset) -> Plan:
    beams = [*items(header, "BeamSequence"), *items(header, "IonBeamSequence")]
    beams = [beam for beam in beams if text(beam, "TreatmentDeliveryType") in TREATING]
    first_points = [item(beam, "ControlPointSequence") or item(beam, "IonControlPointSequence") for beam in beams]
    isocentres = (_point(one, "IsocenterPosition") for one in first_points)
    fractions = sum(number(one, "NumberOfFractionsPlanned") or 0 for one in items(header, "FractionGroupSequence"))
    earlier = (
        one for one in items(header, "ReferencedRTPlanSequence") if text(one, "RTPlanRelationship") == "PREDECESSOR"
    )
    return Plan(
        uid=text(header, "SOPInstanceUID"),
        frame_uid=text(header, "FrameOfReferenceUID"),
        label=(text(header, "RTPlanLabel") or text(header, "RTPlanName") or "unnamed")[:LABEL_LENGTH],
        date=next(
            filter(None, (date(header, key) for key in ("RTPlanDate", "ReviewDate", "SeriesDate", "StudyDate"))), None
        ),
        is_approved=text(header, "ApprovalStatus") == "APPROVED"
        and text(header, "PlanIntent") not in NOT_FOR_THE_PATIENT,
        fractions=int(fractions) if 1 <= fractions <= MOST_FRACTIONS else None,
        prescriptions=_prescriptions(header),
        isocentres_lps_mm=tuple(dict.fromkeys(filter(None, isocentres))),
        has_wide_fields=any(map(_is_wide, first_points)),
        structure_set_uid=_referenced(header, "ReferencedStructureSetSequence"),
        predecessor_uids=tuple(text(one, "ReferencedSOPInstanceUID") for one in earlier),
    )


def _prescriptions(header: Dataset) -> tuple[Prescription, ...]:
    """A dose that is not stated for the plan may be stated for each of its fraction groups."""
    by_group = [
        one
        for group in items(header, "FractionGroupSequence")
        for one in items(group, "ReferencedDoseReferenceSequence")
    ]
    found = []
    for reference in items(header, "DoseReferenceSequence"):
        own = (
            one
            for one in by_group
            if number(one, "ReferencedDoseReferenceNumber") == number(reference, "DoseReferenceNumber")
        )
        dose_gy = number(reference, "TargetPrescriptionDose") or sum(
            number(one, "TargetPrescriptionDose") or 0 for one in own
        )
        roi_number = number(reference, "ReferencedROINumber")
        if 0 < dose_gy <= HIGHEST_DOSE_GY and text(reference, "DoseReferenceType") != "ORGAN_AT_RISK":
            where = text(reference, "DoseReferenceDescription"), _point(reference, "DoseReferencePointCoordinates")
            found.append(Prescription(round(dose_gy, 2), None if roi_number is None else int(roi_number), *where))
    return tuple(found)


def _is_wide(control_point: Dataset) -> bool:
    """Behind the leaves, fixed jaws may stand wide open, so the leaves count too."""
    openings_mm = []
    for device in items(control_point, "BeamLimitingDevicePositionSequence"):
        positions = numbers(device, "LeafJawPositions")
        if positions and len(positions) % 2 == 0:
            openings_mm.append(np.ptp(np.reshape(positions, (2, -1)), axis=0).max())
    return bool(min(openings_mm, default=0) >= WIDE_FIELD_MM)


def read_record(header: Dataset) -> TreatmentRecord:
    beams = [*items(header, "TreatmentSessionBeamSequence"), *items(header, "TreatmentSessionIonBeamSequence")]
    treating = (beam for beam in beams if text(beam, "TreatmentDeliveryType") in TREATING)
    delivered = (beam for beam in treating if number(beam, "DeliveredPrimaryMeterset") != 0)
    fractions = {int(min(number(beam, "CurrentFractionNumber") or 1, MOST_FRACTIONS)) for beam in delivered}
    count = sum(number(one, "NumberOfFractionsDelivered") or 0 for one in items(header, "FractionGroupSummarySequence"))
    fractions |= set(range(1, int(np.clip(count, 0, MOST_FRACTIONS)) + 1))
    day = date(header, "FirstTreatmentDate") or date(header, "TreatmentDate")
    plan_uid = _referenced(header, "ReferencedRTPlanSequence")
    return TreatmentRecord(text(header, "SOPInstanceUID"), "", plan_uid, day, tuple(sorted(fractions)))


def read_registration(header: Dataset) -> SpatialRegistration:
    """Only its rigid matrices are kept."""
    matrices = {}
    for registration in items(header, "RegistrationSequence"):
        matrix, steps = np.eye(4), items(item(registration, "MatrixRegistrationSequence"), "MatrixSequence")
        for values in (numbers(step, "FrameOfReferenceTransformationMatrix") for step in steps):
            matrix = (np.reshape(values, (4, 4)) if len(values) == 16 else np.zeros((4, 4))) @ matrix
        if steps and _is_rigid(matrix) and (frame_uid := text(registration, "FrameOfReferenceUID")):
            matrices[frame_uid] = matrix.tolist()
    if not text(header, "FrameOfReferenceUID"):
        raise CorruptError("a registration names no frame of reference")
    return SpatialRegistration(text(header, "SOPInstanceUID"), text(header, "FrameOfReferenceUID"), matrices)


def _is_rigid(matrix: Array) -> bool:
    turn = matrix[:3, :3]
    is_near = np.abs(matrix).max() < FARTHEST_MM and np.allclose(matrix[3], [0, 0, 0, 1])
    return bool(is_near and np.allclose(turn @ turn.T, np.eye(3), atol=0.01) and np.linalg.det(turn) > 0)


def read_dose(instance: Instance) -> tuple[Dose, Volume] | None:
    """None unless it is a grid of the physical dose of one plan, or of some of its beams."""
    header = instance.header
    summation, plan = text(header, "DoseSummationType"), item(header, "ReferencedRTPlanSequence")
    is_physical = text(header, "DoseUnits") == "GY" and text(header, "DoseType") in ("PHYSICAL", "")
    if not is_physical or summation not in ("PLAN", "FRACTION", "BEAM") or "Rows" not in header:
        return None
    beams = (
        items(item(plan, "ReferencedFractionGroupSequence"), "ReferencedBeamSequence") if summation == "BEAM" else []
    )
    keys = tuple(int(number(beam, "ReferencedBeamNumber") or 0) for beam in beams)
    grid, scale = _dose_grid(header), number(header, "DoseGridScaling") or 0
    voxels = instance.pixels() * np.float64(scale)
    if voxels.shape != grid.shape or not 0 < scale < HIGHEST_DOSE_GY:
        raise CorruptError("a dose's grid or scaling cannot be read")
    uids = text(header, "SOPInstanceUID"), text(header, "FrameOfReferenceUID"), text(plan, "ReferencedSOPInstanceUID")
    return Dose(*uids, keys or ((0,) if summation == "BEAM" else ())), Volume(
        voxels.clip(0, 1e4).astype(np.float16), grid
    )


def _dose_grid(header: Dataset) -> Grid:
    position, cosines = _point(header, "ImagePositionPatient"), np.array(numbers(header, "ImageOrientationPatient"))
    spacing, offsets = numbers(header, "PixelSpacing"), numbers(header, "GridFrameOffsetVector")
    shape = [len(offsets), number(header, "Rows") or 0, number(header, "Columns") or 0]
    if (
        not position
        or len(cosines) != 6
        or len(spacing) != 2
        or len(offsets) < 2
        or np.prod(shape) > limits.SERIES_VOXELS
    ):
        raise CorruptError("a dose's grid cannot be read, or is too large")
    step_mm = (offsets[-1] - offsets[0]) / (len(offsets) - 1)
    steps = np.column_stack(
        [np.cross(cosines[:3], cosines[3:]) * step_mm, cosines[3:] * spacing[0], cosines[:3] * spacing[1]]
    )
    if not (np.allclose(np.diff(offsets), step_mm, atol=0.05) and 1e-3 < abs(np.linalg.det(steps)) < 1e4):
        raise CorruptError("a dose's frames are not evenly spaced")
    return Grid.build(shape, steps, position)


def _referenced(header: Dataset, keyword: str) -> str:
    return text(item(header, keyword), "ReferencedSOPInstanceUID")


def _point(dataset: Dataset, keyword: str) -> Point | None:
    values = numbers(dataset, keyword)
    return point(values, 1) if len(values) == 3 and np.abs(values).max() < FARTHEST_MM else None
