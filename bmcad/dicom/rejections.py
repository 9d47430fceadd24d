"""Rejection notes (IHE Imaging Object Change Management): a PACS says that some images are not to be used."""

from collections.abc import Iterable

from pydicom import Dataset, uid

from bmcad.dicom.header import item, items, text

NOTE_CLASS = uid.KeyObjectSelectionDocumentStorage
REASONS = {
    "113001": "for their quality",
    "113037": "for the patient's safety",
    "113038": "as belonging to another worklist entry",
}
"""By the note's title, in the scheme DCM. Images whose retention has merely expired (113039) were sound."""


def why_rejected(header: Dataset) -> str | None:
    """None where the object is no rejection note."""
    title = item(header, "ConceptNameCodeSequence")
    is_note = text(header, "SOPClassUID") == NOTE_CLASS and text(title, "CodingSchemeDesignator") == "DCM"
    return REASONS.get(text(title, "CodeValue")) if is_note else None


def rejected_images(headers: Iterable[Dataset]) -> dict[str, str]:
    """By SOP instance UID: why it was rejected."""
    rejected: dict[str, str] = {}
    for note in headers:
        if reason := why_rejected(note):
            studies = items(note, "CurrentRequestedProcedureEvidenceSequence")
            lists = [series for study in studies for series in items(study, "ReferencedSeriesSequence")]
            images = [
                one
                for each in (*lists, *items(note, "ContentSequence"))
                for one in items(each, "ReferencedSOPSequence")
            ]
            rejected |= {text(image, "ReferencedSOPInstanceUID"): reason for image in images}
    return rejected
