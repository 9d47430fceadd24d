"""The lesions as an RT Structure Set, for planning systems. It is marked unapproved."""

from collections.abc import Iterator

import numpy as np
from pydicom import Dataset, uid
from scipy import ndimage

from bmcad.dicom.encoding import Item
from bmcad.dicom.source import Source
from bmcad.imaging.boxes import Box
from bmcad.imaging.measure import contours
from bmcad.imaging.volume import Array
from bmcad.reporting import lesion_words
from bmcad.reporting.narrative import DISCLAIMER
from bmcad.reporting.objects.common import Issue, date_and_time, decimals, how_outlined, image_reference, reference
from bmcad.reporting.pictures.canvas import ROLE_COLOURS
from bmcad.tracking.findings import Findings, LesionFinding

MAX_DESCRIPTION = 1024
UNCERTAIN = ("doubtful", "equivocal", "not enhancing")
"""A planner sees only the name, so it must say these."""
DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"


def build_rtstruct(issue: Issue, source: Source, findings: Findings, labels: Array) -> Dataset:
    frame, boxes = source.frame_of_reference_uid, ndimage.find_objects(labels, len(findings.shown))
    series = {"SeriesInstanceUID": source.series_uid, "ContourImageSequence": list(map(image_reference, source.slices))}
    study = reference(DETACHED_STUDY, issue.study.uid, RTReferencedSeriesSequence=[series])
    return issue.build(
        "rtstruct",
        uid.RTStructureSetStorage,
        "contours",
        **date_and_time("StructureSet"),
        Modality="RTSTRUCT",
        OperatorsName="",
        FrameOfReferenceUID=frame,
        PositionReferenceIndicator="",
        StructureSetLabel="bmcad automatic",
        StructureSetDescription=DISCLAIMER,
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[{"FrameOfReferenceUID": frame, "RTReferencedStudySequence": [study]}],
        StructureSetROISequence=[_region(findings, lesion, frame) for lesion in findings.shown],
        ROIContourSequence=[
            {
                "ReferencedROINumber": lesion.number,
                "ROIDisplayColor": list(ROLE_COLOURS[findings.emphasis(lesion)]),
                "ContourSequence": list(_contours(source, labels[box] == label, box)) if box else None,
            }
            for label, (lesion, box) in enumerate(zip(findings.shown, boxes, strict=True), 1)
        ],
        RTROIObservationsSequence=[
            {
                "ObservationNumber": number,
                "ReferencedROINumber": number,
                "RTROIInterpretedType": "GTV",
                "ROIInterpreter": "",
            }
            for number in (lesion.number for lesion in findings.shown)
        ],
    )


def _region(findings: Findings, lesion: LesionFinding, frame_uid: str) -> Item:
    name = f"Lesion {lesion.number} {lesion_words.short_location(lesion)}, {lesion_words.treatment_state(lesion)}"
    if (look := findings.look(lesion)) in UNCERTAIN:
        name = f"Lesion {lesion.number} {look.upper()}, {lesion_words.short_location(lesion)}"
    return {
        "ROINumber": lesion.number,
        "ROIName": name,
        "ROIDescription": lesion_words.lesion_line(findings, lesion)[:MAX_DESCRIPTION],
        "ReferencedFrameOfReferenceUID": frame_uid,
        "ROIGenerationAlgorithm": how_outlined(lesion),
    }


def _contours(source: Source, mask: Array, box: Box) -> Iterator[Item]:
    """`mask` fills that box of the source's grid."""
    for index, plane in enumerate(mask, box[0].start):
        for line in contours(np.pad(plane, 1) - 0.5):
            in_plane = line[:-1] - 1 + (box[1].start, box[2].start)
            points = source.grid.to_lps(np.insert(in_plane, 0, index, axis=1))
            yield {
                "ContourImageSequence": [image_reference(source.slices[index])],
                "ContourGeometricType": "CLOSED_PLANAR",
                "NumberOfContourPoints": len(points),
                "ContourData": decimals(points.round(3)),
            }
