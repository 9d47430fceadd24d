"""What all of one report's objects share."""

from dataclasses import dataclass, field
from typing import Any

from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from bmcad import __version__
from bmcad.dicom.header import DEVICE_UID, MANUFACTURER, Study, dataset_of
from bmcad.dicom.source import Slice, Source, study_dataset
from bmcad.imaging.volume import Array
from bmcad.reporting.narrative import SHORT_DISCLAIMER
from bmcad.reporting.objects.codes import PROCESSING_EQUIPMENT, coded

KINDS = ("seg", "sr", "picture", "rtstruct", "pdf", "prior", "difference")
FIRST_SERIES_NUMBER = 9900

ALTERED_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
ENHANCING_LESION = Code("C113842", "NCIt", "Enhancing Lesion")
METASTASIS = Code("14799000", "SCT", "Neoplasm, Secondary")


@dataclass(frozen=True)
class Issue:
    """One report on one study."""

    study: Study
    version: int = 1
    replaces: dict[str, str] | None = None
    """The UIDs of the SR that this report amends."""
    changes: tuple[str, ...] = ()
    """How it differs from that one, in words."""
    uids: dict[str, dict[str, str]] = field(default_factory=dict)
    """By kind, where the report is written again."""

    def arguments(self, kind: str) -> dict[str, Any]:
        """The constructor arguments that every highdicom object takes."""
        known = self.uids.get(kind, {})
        return {
            "series_instance_uid": known.get("series_uid") or generate_uid(None),
            "series_number": FIRST_SERIES_NUMBER + 10 * (self.version - 1) + KINDS.index(kind),
            "sop_instance_uid": known.get("sop_instance_uid") or generate_uid(None),
            "instance_number": 1,
            "manufacturer": MANUFACTURER,
            "manufacturer_model_name": "bmcad",
            "software_versions": __version__,
            "device_serial_number": "none",
        }

    def blank(self, kind: str, sop_class_uid: str) -> Dataset:
        """The start of an object that highdicom does not build."""
        arguments = self.arguments(kind)
        dataset = self.stand_in(arguments["series_instance_uid"], sop_class_uid, arguments["sop_instance_uid"])
        dataset.SeriesNumber, dataset.InstanceNumber = arguments["series_number"], arguments["instance_number"]
        dataset.Manufacturer, dataset.SoftwareVersions = MANUFACTURER, __version__
        return dataset

    def finish(self, dataset: Dataset, title: str) -> Dataset:
        """Put the patient and study in exactly as received, and say what the object is."""
        dataset.update(study_dataset(self.study))
        amended = f" v{self.version}" if self.version > 1 else ""
        dataset.SeriesDescription = f"bmcad {title}{amended}: {SHORT_DISCLAIMER}"
        dataset.ContentQualification = "RESEARCH"
        dataset.ContributingEquipmentSequence = [_algorithm(), *dataset.get("ContributingEquipmentSequence", [])]
        # Some archives refuse UTF-8, so it is declared only where it is needed.
        if all(str(element.value).isascii() for element in dataset.iterall() if element.VR in CUSTOMIZABLE_CHARSET_VR):
            del dataset.SpecificCharacterSet
        return dataset

    def stand_in(self, series_uid: str, sop_class_uid: str, sop_instance_uid: str) -> Dataset:
        """A source for highdicom to copy from. It refuses names and IDs that archives hold, so those go in after."""
        dataset = study_dataset(self.study)
        for keyword in ("PatientName", "ReferringPhysicianName", "PatientID", "StudyID", "AccessionNumber"):
            setattr(dataset, keyword, "")
        dataset.StudyInstanceUID, dataset.SeriesInstanceUID = self.study.uid, series_uid
        dataset.SOPClassUID, dataset.SOPInstanceUID = sop_class_uid, sop_instance_uid
        return dataset


def _algorithm() -> Dataset:
    """Archives that follow IHE AI Results find a product's objects by this item."""
    return dataset_of(
        PurposeOfReferenceCodeSequence=[coded(PROCESSING_EQUIPMENT)],
        Manufacturer=MANUFACTURER,
        ManufacturerModelName="bmcad",
        SoftwareVersions=__version__,
        DeviceUID=DEVICE_UID,
    )


def image_plane(source: Source) -> Dataset:
    """What all of the source's slices share."""
    grid = source.grid
    return dataset_of(
        Modality="MR",
        FrameOfReferenceUID=source.frame_of_reference_uid,
        Rows=grid.shape[1],
        Columns=grid.shape[2],
        PixelSpacing=decimals(grid.spacing_mm[1:]),
        SliceThickness=decimals(grid.spacing_mm[:1])[0],
        ImageOrientationPatient=decimals(grid.axes.T[[2, 1]]),
    )


def image_reference(image: Slice, with_frame: bool = True) -> Dataset:
    dataset = Dataset()
    dataset.ReferencedSOPClassUID, dataset.ReferencedSOPInstanceUID = image.sop_class_uid, image.sop_instance_uid
    if image.frame_number and with_frame:
        dataset.ReferencedFrameNumber = image.frame_number
    return dataset


def instance_references(source: Source) -> list[Dataset]:
    """One for each of the source's files."""
    files = {image.sop_instance_uid: image for image in source.slices}
    return [image_reference(image, with_frame=False) for image in files.values()]


def decimals(values: Array) -> list[str]:
    """As decimal strings, which hold at most 16 characters."""
    return [f"{value:.9g}" for value in values.ravel().round(9) + 0]
