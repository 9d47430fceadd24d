"""The series that was analysed, as much of it as a result needs once the images themselves are gone."""

import hashlib
import json
from dataclasses import dataclass

from pydicom import Dataset, FileMetaDataset, uid

from bmcad.dicom.header import Study, number, text
from bmcad.dicom.stack import Stack
from bmcad.imaging.volume import Geometry, Grid


@dataclass(frozen=True)
class Slice:
    sop_class_uid: str
    sop_instance_uid: str
    frame_number: int | None
    """Counted from 1; None for a single-frame image."""
    shown_number: int
    """The image or frame number that a viewer shows."""


@dataclass(frozen=True, kw_only=True)
class Source(Geometry):
    series_uid: str
    label: str
    sequence: str
    frame_of_reference_uid: str
    slices: list[Slice]
    is_dicom: bool = True

    @classmethod
    def of_image(cls, grid: Grid, series_uid: str, label: str) -> Source:
        """Of a NIfTI file. No object can refer to its slices."""
        return cls(
            series_uid=series_uid,
            label=label,
            sequence="",
            frame_of_reference_uid=series_uid,
            shape=grid.shape,
            affine=grid.affine.tolist(),
            slices=[Slice("", "", None, number) for number in range(1, grid.shape[0] + 1)],
            is_dicom=False,
        )

    @classmethod
    def of(cls, stack: Stack) -> Source:
        header = stack.frames[0].instance.header
        slices = []
        for place, frame in enumerate(stack.frames, 1):
            own = frame.instance.header
            frame_number = frame.index + 1 if "PerFrameFunctionalGroupsSequence" in own else None
            shown = frame_number or int(number(own, "InstanceNumber") or place)
            slices.append(Slice(text(own, "SOPClassUID"), text(own, "SOPInstanceUID"), frame_number, shown))
        series_uid = text(header, "SeriesInstanceUID")
        return cls(
            series_uid=series_uid,
            label=series_label(header),
            sequence=text(header, "ScanningSequence"),
            frame_of_reference_uid=text(header, "FrameOfReferenceUID") or uid.generate_uid(entropy_srcs=[series_uid]),
            shape=stack.grid.shape,
            affine=stack.grid.affine.tolist(),
            slices=slices,
        )

    @property
    def image_uids(self) -> set[str]:
        return {one.sop_instance_uid for one in self.slices}

    @property
    def fingerprint(self) -> str:
        """It changes with any of the series' images."""
        uids = [self.series_uid, [one.sop_instance_uid for one in self.slices]]
        return hashlib.sha256(json.dumps(uids).encode()).hexdigest()


def series_label(header: Dataset) -> str:
    series_number, description = number(header, "SeriesNumber"), text(header, "SeriesDescription")[:64]
    name = "an unnumbered series" if series_number is None else f"series {series_number:.0f}"
    return f"{name} ({description})" if description else name


def study_dataset(study: Study) -> Dataset:
    """The patient and study modules of a result."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.PatientID, dataset.PatientName, dataset.PatientSex = (
        study.identity.patient_id,
        study.patient_name,
        study.sex,
    )
    dataset.PatientBirthDate = study.identity.birth_date.strftime("%Y%m%d") if study.identity.birth_date else ""
    dataset.StudyInstanceUID, dataset.StudyID, dataset.AccessionNumber = study.uid, study.study_id, study.accession
    dataset.StudyDate = study.study_date.strftime("%Y%m%d") if study.study_date else ""
    dataset.StudyTime, dataset.ReferringPhysicianName = study.study_time, study.referring_physician
    if study.identity.issuer:
        dataset.IssuerOfPatientID = study.identity.issuer
    if study.description:
        dataset.StudyDescription = study.description
    return dataset
