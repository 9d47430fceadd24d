"""What all of one report's objects share."""

import datetime as dt
import json
from dataclasses import dataclass, field
from typing import Any

from pydicom import Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.datadict import dictionary_VR
from pydicom.uid import generate_uid
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from bmcad import __version__
from bmcad.dicom.encoding import Item, sequence_element
from bmcad.dicom.header import DEVICE_UID, MANUFACTURER, Study, dataset_of
from bmcad.dicom.source import Slice, Source, study_dataset
from bmcad.imaging.volume import Array
from bmcad.reporting.narrative import SHORT_DISCLAIMER
from bmcad.reporting.objects.codes import PROCESSING_EQUIPMENT, coded
from bmcad.tracking.findings import LesionFinding

KINDS = ("seg", "sr", "picture", "rtstruct", "pdf", "prior", "difference")
FIRST_SERIES_NUMBER = 9900
SERIES_NUMBERS_A_VERSION = 10
PRODUCT = {"Manufacturer": MANUFACTURER, "ManufacturerModelName": "bmcad", "SoftwareVersions": __version__}
ALGORITHM = {**PRODUCT, "PurposeOfReferenceCodeSequence": coded(PROCESSING_EQUIPMENT), "DeviceUID": DEVICE_UID}
"""Archives that follow IHE AI Results find a product's objects by this item."""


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

    def build(self, kind: str, sop_class_uid: str, title: str, **elements: Any) -> Dataset:
        """An object with the patient and study exactly as received. Each sequence is given as a list of `Item`."""
        known, amended = self.uids.get(kind, {}), f" v{self.version}" if self.version > 1 else ""
        elements |= {
            **PRODUCT,
            **date_and_time("InstanceCreation"),
            "SOPClassUID": sop_class_uid,
            "SOPInstanceUID": known.get("sop_instance_uid") or generate_uid(None),
            "SeriesInstanceUID": known.get("series_uid") or generate_uid(None),
            "SeriesNumber": FIRST_SERIES_NUMBER + SERIES_NUMBERS_A_VERSION * (self.version - 1) + KINDS.index(kind),
            "SeriesDescription": f"bmcad {title}{amended}: {SHORT_DISCLAIMER}",
            "InstanceNumber": 1,
            "DeviceSerialNumber": "none",
            "ContentQualification": "RESEARCH",
            "ContributingEquipmentSequence": [ALGORITHM],
        }
        sequences = {key: elements.pop(key) for key in list(elements) if dictionary_VR(key) == "SQ"}
        dataset = study_dataset(self.study)
        dataset.update(dataset_of(**elements))
        # Some archives refuse UTF-8, so it is declared only where it is needed.
        texts = [str(element.value) for element in dataset if element.VR in CUSTOMIZABLE_CHARSET_VR]
        if json.dumps([texts, sequences], ensure_ascii=False).isascii():
            del dataset.SpecificCharacterSet
        for keyword, items in sequences.items():
            if items is not None:
                dataset[keyword] = sequence_element(keyword, items)
        # pydicom then writes the sequences' bytes as they are.
        encodings = dataset.get("SpecificCharacterSet")
        dataset.set_original_encoding(False, True, convert_encodings(encodings) if encodings else default_encoding)
        return dataset


def date_and_time(prefix: str) -> Item:
    """Now, in a pair of elements such as ContentDate and ContentTime."""
    now = dt.datetime.now()
    return {f"{prefix}Date": f"{now:%Y%m%d}", f"{prefix}Time": f"{now:%H%M%S}"}


def pixel_module(rows: int, columns: int, bits: int, is_signed: bool = False) -> Item:
    """Of a grey image."""
    return {
        "Rows": rows,
        "Columns": columns,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(is_signed),
    }


def pixel_measures(source: Source) -> Item:
    step_mm, *pixel_mm = decimals(source.grid.spacing_mm)
    return {"PixelSpacing": pixel_mm, "SliceThickness": step_mm}


def orientation(source: Source) -> Item:
    return {"ImageOrientationPatient": decimals(source.grid.axes.T[[2, 1]])}


def position(source: Source, index: int) -> Item:
    return {"ImagePositionPatient": decimals(source.grid.to_lps([index, 0, 0]))}


def reference(sop_class_uid: str, sop_instance_uid: str, **more: Any) -> Item:
    return {"ReferencedSOPClassUID": sop_class_uid, "ReferencedSOPInstanceUID": sop_instance_uid, **more}


def image_reference(image: Slice) -> Item:
    return reference(image.sop_class_uid, image.sop_instance_uid, ReferencedFrameNumber=image.frame_number)


def instance_references(source: Source) -> list[Item]:
    """One for each of the source's files."""
    files = dict.fromkeys((image.sop_class_uid, image.sop_instance_uid) for image in source.slices)
    return [reference(*uids) for uids in files]


def how_outlined(lesion: LesionFinding) -> str:
    return "SEMIAUTOMATIC" if lesion.outlined_by_reader else "AUTOMATIC"


def decimals(values: Array) -> list[str]:
    """As decimal strings, which hold at most 16 characters."""
    return [f"{value:.9g}" for value in values.ravel().round(9) + 0]
