"""The lesions as an RT Structure Set, for planning systems. It is marked unapproved."""

import datetime as dt

import numpy as np
from pydicom import Dataset, uid

from bmcad.dicom.header import dataset_of
from bmcad.dicom.source import Source
from bmcad.imaging.boxes import bounding_box
from bmcad.imaging.measure import contours
from bmcad.imaging.volume import Array
from bmcad.reporting import lesion_words
from bmcad.reporting.narrative import DISCLAIMER
from bmcad.reporting.objects.common import Issue, decimals, image_reference
from bmcad.reporting.pictures.canvas import ROLE_COLOURS
from bmcad.tracking.findings import Findings

MAX_DESCRIPTION = 1024
DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"


def build_rtstruct(issue: Issue, source: Source, findings: Findings, labels: Array) -> Dataset:
    now, frame = dt.datetime.now(), source.frame_of_reference_uid
    series = dataset_of(
        SeriesInstanceUID=source.series_uid, ContourImageSequence=[image_reference(one) for one in source.slices]
    )
    study = dataset_of(
        ReferencedSOPClassUID=DETACHED_STUDY,
        ReferencedSOPInstanceUID=issue.study.uid,
        RTReferencedSeriesSequence=[series],
    )
    dataset = issue.blank("rtstruct", uid.RTStructureSetStorage)
    dataset.update(
        dataset_of(
            Modality="RTSTRUCT",
            OperatorsName="",
            FrameOfReferenceUID=frame,
            PositionReferenceIndicator="",
            StructureSetLabel="bmcad automatic",
            StructureSetDescription=DISCLAIMER,
            StructureSetDate=now.strftime("%Y%m%d"),
            StructureSetTime=now.strftime("%H%M%S"),
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[
                dataset_of(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=[],
            ROIContourSequence=[],
            RTROIObservationsSequence=[],
        )
    )
    for label, lesion in enumerate(findings.shown, 1):
        number, colour = lesion.number, list(ROLE_COLOURS[findings.emphasis(lesion)])
        name = f"Lesion {number} {lesion_words.short_location(lesion)}, {lesion_words.treatment_state(lesion)}"
        dataset.StructureSetROISequence.append(
            dataset_of(
                ROINumber=number,
                ROIName=name,
                ROIDescription=lesion_words.lesion_line(findings, lesion)[:MAX_DESCRIPTION],
                ReferencedFrameOfReferenceUID=frame,
                ROIGenerationAlgorithm="AUTOMATIC",
            )
        )
        dataset.ROIContourSequence.append(
            dataset_of(
                ReferencedROINumber=number, ROIDisplayColor=colour, ContourSequence=_contours(source, labels == label)
            )
        )
        dataset.RTROIObservationsSequence.append(
            dataset_of(
                ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType="GTV", ROIInterpreter=""
            )
        )
    return issue.finish(dataset, "contours")


def _contours(source: Source, mask: Array) -> list[Dataset]:
    box, items = bounding_box(mask, margin=1), []
    for index in range(box[0].start, box[0].stop):
        for line in contours(mask[index, box[1], box[2]] - 0.5):
            points = source.grid.to_lps(np.insert(np.add(line[:-1], [box[1].start, box[2].start]), 0, index, axis=1))
            items.append(
                dataset_of(
                    ContourImageSequence=[image_reference(source.slices[index])],
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=decimals(points.round(3)),
                )
            )
    return items
