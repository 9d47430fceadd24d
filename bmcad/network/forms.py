"""The classes under which an object can be sent. Older archives do not know Comprehensive 3D SR."""

import copy

from pydicom import Dataset, uid

from bmcad.dicom.header import items
from bmcad.uids import derived_uid

SR_CLASSES = (uid.Comprehensive3DSRStorage, uid.ComprehensiveSRStorage, uid.EnhancedSRStorage)
"""bmcad's report has no 3D coordinates and no relationships by reference, so each of these can hold it."""


def classes_for(dataset: Dataset) -> tuple[uid.UID, ...]:
    """Its own comes first."""
    return SR_CLASSES if dataset.SOPClassUID == SR_CLASSES[0] else (dataset.SOPClassUID,)


def as_class(dataset: Dataset, sop_class: uid.UID) -> Dataset:
    """Another class makes another instance. Its UID is the same each time, and so is that of the one it amends."""
    if sop_class == dataset.SOPClassUID:
        return dataset

    report = copy.deepcopy(dataset)
    report.SOPClassUID = report.file_meta.MediaStorageSOPClassUID = sop_class
    report.SOPInstanceUID = report.file_meta.MediaStorageSOPInstanceUID = uid.UID(
        derived_uid(dataset.SOPInstanceUID, sop_class)
    )
    for study in items(report, "PredecessorDocumentsSequence"):
        amended = study.ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
        before, now = amended.ReferencedSOPInstanceUID, derived_uid(amended.ReferencedSOPInstanceUID, sop_class)
        amended.ReferencedSOPClassUID, amended.ReferencedSOPInstanceUID = sop_class, now
        for element in report.iterall():
            if element.keyword == "TextValue":
                element.value = element.value.replace(before, now)
    return report
