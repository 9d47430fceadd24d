"""The report as a TID 1500 Structured Report: the category and its reason first, then each lesion."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from bmcad import __version__
from bmcad.dicom.header import DEVICE_UID, dataset_of
from bmcad.dicom.source import Source
from bmcad.imaging.volume import Point
from bmcad.reporting import narrative
from bmcad.reporting.lesion_words import lesion_line
from bmcad.reporting.objects import codes
from bmcad.reporting.objects.common import (
    ALTERED_STRUCTURE,
    ENHANCING_LESION,
    METASTASIS,
    Issue,
    instance_references,
)
from bmcad.reporting.report_text import report_text
from bmcad.tracking.findings import Findings, LesionFinding
from bmcad.tracking.outline import Outline

HALF_PIXEL = 0.5


def build_sr(issue: Issue, source: Source, findings: Findings, seg: Dataset | None) -> Dataset:
    lines = [
        (codes.CONCLUSION, narrative.headline(findings)),
        *((codes.REASON, reason) for reason in narrative.reasons(findings)),
        *((codes.FINDING, lesion_line(findings, lesion)) for lesion in findings.by_urgency),
        (codes.COMPARISON, " ".join(narrative.comparison(findings))),
        (codes.LIMITS, " ".join(narrative.caveats(findings))),
        (codes.SUMMARY, "\r\n".join(report_text(findings).splitlines())),
    ]
    groups: list[Any] = []
    for segment, lesion in enumerate(findings.shown, 1):
        assert seg is not None
        groups += _groups(source, findings, lesion, seg, segment)
    document = _document(issue, lines, _coded_response(findings))
    # highdicom would copy these groups and search them twice, which takes longer than making them.
    if groups:
        document.ContentSequence.append(_container(codes.IMAGING_MEASUREMENTS, groups))
    evidence = [dataset_of(SeriesInstanceUID=source.series_uid, ReferencedSOPSequence=instance_references(source))]
    if seg:
        own = dataset_of(ReferencedSOPClassUID=seg.SOPClassUID, ReferencedSOPInstanceUID=seg.SOPInstanceUID)
        evidence.append(dataset_of(SeriesInstanceUID=seg.SeriesInstanceUID, ReferencedSOPSequence=[own]))
    document.CurrentRequestedProcedureEvidenceSequence = [
        dataset_of(StudyInstanceUID=issue.study.uid, ReferencedSeriesSequence=evidence)
    ]
    return issue.finish(document, "RANO-BM")


def build_not_analysed_sr(issue: Issue, reason: str) -> Dataset:
    lines = [
        (codes.CONCLUSION, "Not analysed. This says nothing about whether there are lesions."),
        (codes.REASON, reason),
    ]
    return issue.finish(_document(issue, lines, []), "not analysed")


def _document(issue: Issue, lines: Sequence[tuple[Code, str]], coded: Iterable[Dataset]) -> Dataset:
    """The report with neither measurements nor evidence."""
    replaced, amended = None, []
    if issue.replaces:
        replaced, replaced_uid = [issue.stand_in(**issue.replaces)], issue.replaces["sop_instance_uid"]
        amended = [(codes.COMMENT, f"Amended: this replaces the report {replaced_uid}. {' '.join(issue.changes)}")]
    summary = [
        sr.TextContentItem(name, words, "CONTAINS")
        for name, words in (*lines, *amended, (codes.COMMENT, narrative.DISCLAIMER))
    ]
    device = sr.DeviceObserverIdentifyingAttributes(DEVICE_UID, name="bmcad", model_name=f"bmcad {__version__}")
    root = sr.ContainerContentItem(codes.MEASUREMENT_REPORT, is_content_continuous=False, template_id="1500")
    content: list[Any] = [
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept.from_code(codes.ENGLISH)),
        *sr.ObserverContext(sr.CodedConcept.from_code(codes.DEVICE), device),
        sr.CodeContentItem(codes.PROCEDURE_REPORTED, codes.MRI, "HAS CONCEPT MOD"),
        _container(codes.QUALITATIVE_EVALUATIONS, [*summary, *coded]),
    ]
    root.ContentSequence = sr.ContentSequence(content)
    patient = issue.stand_in("2.25.1", uid.MRImageStorage, "2.25.1")
    document = sr.Comprehensive3DSR(
        [patient], root, is_complete=True, previous_versions=replaced, record_evidence=False, **issue.arguments("sr")
    )
    document.CodingSchemeIdentificationSequence = [
        dataset_of(CodingSchemeDesignator=codes.PRIVATE, CodingSchemeName="bmcad")
    ]
    return document


def _container(name: Code, content: Iterable[Any]) -> Any:
    container = sr.ContainerContentItem(name, is_content_continuous=False, relationship_type="CONTAINS")
    container.ContentSequence = sr.ContentSequence(list(content))
    return container


def _coded_response(findings: Findings) -> list[Dataset]:
    assessment, response = findings.assessment, findings.assessment.response
    coded: list[Dataset] = []
    if response:
        pairs = [
            (codes.RESPONSE_METHOD, codes.RANO),
            (codes.CURRENT_RESPONSE, codes.OVERALL[response.diameter]),
            (codes.VOLUME_RESPONSE, codes.OVERALL[response.volume]),
            (codes.TARGET_RESPONSE, codes.TARGET.get(response.target_category)),
            (codes.NON_TARGET_RESPONSE, codes.NON_TARGET.get(response.non_target_category)),
        ]
        coded += [sr.CodeContentItem(name, value, "CONTAINS") for name, value in pairs if value is not None]
    for name, sums, unit in (
        (codes.SUM_OF_DIAMETERS, assessment.diameters, codes.MM),
        (codes.SUM_OF_VOLUMES, assessment.volumes, codes.MM3),
    ):
        if sums:
            coded.append(sr.NumContentItem(name, sums.current, unit, relationship_type="CONTAINS"))
    return coded


def _groups(source: Source, findings: Findings, lesion: LesionFinding, seg: Dataset, segment: int) -> list[Any]:
    """Two groups under one Tracking UID. OHIF draws the first, and shows a blank viewport given only the second."""
    outline = lesion.outline
    assert outline is not None
    side = codes.SIDES.get(lesion.side)
    is_baseline = findings.assessment.is_baseline
    shared: dict[str, Any] = {
        "tracking_identifier": sr.TrackingIdentifier(lesion.tracking_uid, f"Lesion {lesion.number}"),
        "finding_type": METASTASIS if findings.metastases_established else ENHANCING_LESION,
        "finding_sites": [sr.FindingSite(codes.site_of(lesion.place), side)],
        "time_point_context": sr.TimePointContext(
            str(findings.date or "undated"), codes.BASELINE if is_baseline else None
        ),
    }
    lengths = [
        sr.Measurement(name, value, codes.MM, referenced_coordinates=[_line(source, outline, ends)])
        for name, value, ends in (
            (codes.LONG_AXIS, lesion.size.long_axis_mm, outline.long_axis_lps_mm),
            (codes.SHORT_AXIS, lesion.size.short_axis_mm, outline.short_axis_lps_mm),
        )
    ]
    volume = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        referenced_segment=sr.ReferencedSegment(
            seg.SOPClassUID,
            seg.SOPInstanceUID,
            segment,
            source_series=sr.SourceSeriesForSegmentation(source.series_uid),
        ),
        finding_category=ALTERED_STRUCTURE,
        algorithm_id=sr.AlgorithmIdentification("bmcad", __version__, [f"model {findings.model}"]),
        measurements=[
            sr.Measurement(codes.VOLUME, lesion.size.volume_mm3, codes.MM3),
            sr.Measurement(codes.CERTAINTY, round(100 * outline.confidence, 1), codes.PERCENT),
        ],
        qualitative_evaluations=[sr.QualitativeEvaluation(codes.LESION_ROLE, codes.ROLES[findings.look(lesion)])],
        **shared,
    )
    return [*sr.MeasurementsAndQualitativeEvaluations(measurements=lengths, **shared), *volume]


def _line(source: Source, outline: Outline, ends: tuple[Point, Point]) -> Any:
    """An axis, projected onto the source slice nearest to the middle of the lesion's long axis."""
    grid = source.grid
    index = int(np.clip(round(grid.to_index(outline.long_axis_lps_mm)[:, 0].mean()), 0, grid.shape[0] - 1))
    image = source.slices[index]
    frames = [image.frame_number] if image.frame_number else None
    # Image coordinates are (column, row) from the corner of the first pixel, not its centre.
    _, rows, columns = grid.to_index(ends).T + HALF_PIXEL
    points = np.column_stack([columns.clip(0, grid.shape[2]), rows.clip(0, grid.shape[1])])
    return sr.CoordinatesForMeasurement(
        "POLYLINE", points, sr.SourceImageForRegion(image.sop_class_uid, image.sop_instance_uid, frames)
    )
