"""Radiotherapy objects as planning systems write them. Points are given in the generated head's coordinates."""

from functools import cache

import numpy as np
from pydicom import uid

from bmcad.dicom.header import dataset_of
from bmcad.imaging.volume import Grid, apply
from bmcad.simulation.head import TISSUE, generate_head
from bmcad.simulation.series import mr_series
from tests.support.contours import ball_contours, beside, structure_set


@cache
def head_in_hounsfield_units(person):
    head, in_brain = generate_head(person, contrast=False), generate_head(person, skull=False).voxels > 0
    level = head.voxels / TISSUE
    brain = np.interp(level, [0.4, 0.87, 1.1], [6, 40, 28])
    around = np.where(level < 0.05, -1000, np.interp(level, [0.14, 0.6, 1.6], [1200, 400, -60]))
    return head.with_voxels(np.where(in_brain, brain, around).astype(np.float32))


def _reference(dataset):
    return dataset_of(ReferencedSOPClassUID=dataset.SOPClassUID, ReferencedSOPInstanceUID=dataset.SOPInstanceUID)


def _decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


class Planning:
    """One planning study. `move` leads from the head to its frame of reference."""

    def __init__(self, date, move=None, frame=None, **patient):
        self.date, self.move, self.patient = date, np.eye(4) if move is None else move, patient
        uids = {key: uid.generate_uid() for key in ("StudyInstanceUID", "SeriesInstanceUID")}
        self.image = dataset_of(**uids, FrameOfReferenceUID=frame or uid.generate_uid(), **patient)

    def ct(self, person=1):
        head = head_in_hounsfield_units(person).moved(self.move)
        image = head.resample(Grid.around(head.grid.corners_lps_mm, (2, 1.4, 1.4)), outside=-1000)
        noise = np.random.default_rng(0).normal(0, 3, image.grid.shape)
        return mr_series(
            image.with_voxels(image.voxels + noise + 1024),
            **{element.keyword: element.value for element in self.image},
            SOPClassUID=uid.CTImageStorage,
            Modality="CT",
            StudyDate=self.date,
            RescaleIntercept=-1024,
            RescaleSlope=1,
        )

    def structures(self, *targets):
        """Each is (centre, diameter). Organs and the body come after them."""
        regions = [(f"PTV{n}", "PTV", self._ball(*one)) for n, one in enumerate(targets, 1)]
        organs = [("Brainstem", "ORGAN", self._ball((0, 8, -42), 24)), ("BODY", "EXTERNAL", self._ball((0, 0, 0), 190))]
        return structure_set(self.image, *regions, *organs)

    def plan(self, structures=None, doses=(20,), isocentres=((0, 0, 0),), fractions=1, **elements):
        """`doses` is a list of prescriptions, or a dictionary of them by ROI number."""
        by_roi = [{"ReferencedROINumber": key} for key in doses] if isinstance(doses, dict) else [{}] * len(doses)
        references = [
            dataset_of(DoseReferenceNumber=number, DoseReferenceType="TARGET", TargetPrescriptionDose=gy, **roi)
            for number, (gy, roi) in enumerate(
                zip(doses.values() if isinstance(doses, dict) else doses, by_roi, strict=True), 1
            )
        ]
        points = (dataset_of(IsocenterPosition=_decimals(apply(self.move, one))) for one in isocentres)
        defaults = {
            "FrameOfReferenceUID": self.image.FrameOfReferenceUID,
            "RTPlanLabel": "SRS",
            "RTPlanDate": self.date,
            "ApprovalStatus": "APPROVED",
            "DoseReferenceSequence": references,
            "FractionGroupSequence": [dataset_of(NumberOfFractionsPlanned=fractions)],
            "BeamSequence": [dataset_of(ControlPointSequence=[point]) for point in points],
            "ReferencedStructureSetSequence": [_reference(structures)] if structures else [],
        }
        return beside(self.image, uid.RTPlanStorage, "RTPLAN", **defaults | elements)

    def dose(self, plan, *targets):
        """Each is (centre, diameter, Gy at its edge). The dose falls off with distance."""
        grid = Grid.around(apply(self.move, [(0, 0, 0)]), 2.5, margin_mm=90)
        points = apply(np.linalg.inv(self.move), grid.to_lps(np.indices(grid.shape).reshape(3, -1).T))
        gy = np.max(
            [
                edge * np.minimum(size / 2 / (np.linalg.norm(points - at, axis=1) + 1e-3), 1.25)
                for at, size, edge in targets
            ],
            0,
        )
        made = beside(
            self.image,
            uid.RTDoseStorage,
            "RTDOSE",
            FrameOfReferenceUID=self.image.FrameOfReferenceUID,
            ImagePositionPatient=_decimals(grid.to_lps([0, 0, 0])),
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=[2.5, 2.5],
            GridFrameOffsetVector=_decimals(2.5 * np.arange(grid.shape[0])),
            DoseUnits="GY",
            DoseType="PHYSICAL",
            DoseSummationType="PLAN",
            DoseGridScaling=0.001,
            ReferencedRTPlanSequence=[_reference(plan)],
        )
        made.set_pixel_data((1000 * gy).reshape(grid.shape).astype(np.uint16), "MONOCHROME2", 16)
        return made

    def record(self, plan, date, delivered=100):
        beam = dataset_of(CurrentFractionNumber=1, DeliveredPrimaryMeterset=delivered)
        elements = {"TreatmentSessionBeamSequence": [beam], "ReferencedRTPlanSequence": [_reference(plan)]}
        return beside(self.image, uid.RTBeamsTreatmentRecordStorage, "RTRECORD", TreatmentDate=date, **elements)

    def registration(self, exam_frame):
        def entry(frame, matrix):
            steps = [dataset_of(FrameOfReferenceTransformationMatrix=_decimals(matrix))]
            return dataset_of(FrameOfReferenceUID=frame, MatrixRegistrationSequence=[dataset_of(MatrixSequence=steps)])

        own = self.image.FrameOfReferenceUID
        entries = [entry(own, np.eye(4)), entry(exam_frame, self.move)]
        return beside(
            self.image, uid.SpatialRegistrationStorage, "REG", FrameOfReferenceUID=own, RegistrationSequence=entries
        )

    def _ball(self, centre, diameter_mm):
        return ball_contours(apply(self.move, centre), diameter_mm / 2, 2 if diameter_mm < 100 else 4)
