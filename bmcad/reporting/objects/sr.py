"""The report as a TID 1500 Structured Report: the category and its reason first, then each lesion."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from pydicom import Dataset, uid

from bmcad import __version__
from bmcad.dicom.encoding import Item
from bmcad.dicom.header import DEVICE_UID
from bmcad.dicom.source import Source
from bmcad.imaging.volume import Point
from bmcad.reporting import narrative
from bmcad.reporting.lesion_words import lesion_line
from bmcad.reporting.objects import codes, content_items
from bmcad.reporting.objects.codes import Code
from bmcad.reporting.objects.common import Issue, date_and_time, image_reference, instance_references, reference
from bmcad.reporting.objects.content_items import CONTEXT, MODIFIER, code, container, number, text, uid_reference
from bmcad.reporting.report_text import report_text
from bmcad.tracking.findings import Findings, LesionFinding
from bmcad.tracking.outline import Outline

HALF_PIXEL = 0.5
REPORT_TEMPLATE, LENGTHS_TEMPLATE, VOLUME_TEMPLATE = 1500, 1501, 1411


def build_sr(issue: Issue, source: Source, findings: Findings, seg: Dataset | None) -> Dataset:
    lines = [
        (codes.CONCLUSION, narrative.headline(findings)),
        *((codes.REASON, reason) for reason in narrative.reasons(findings)),
        *((codes.FINDING, lesion_line(findings, lesion)) for lesion in findings.by_urgency),
        (codes.COMPARISON, " ".join(narrative.comparison(findings))),
        (codes.LIMITS, " ".join(narrative.caveats(findings))),
        (codes.SUMMARY, "\r\n".join(report_text(findings).splitlines())),
    ]
    evidence, groups = {source.series_uid: instance_references(source)}, []
    if seg:
        of_seg = reference(seg.SOPClassUID, seg.SOPInstanceUID)
        evidence[seg.SeriesInstanceUID] = [of_seg]
        for segment, lesion in enumerate(findings.shown, 1):
            groups += _groups(source, findings, lesion, {**of_seg, "ReferencedSegmentNumber": segment})
    return _document(issue, "RANO-BM", lines, _coded_response(findings), groups, _in_study(issue, evidence))


def build_not_analysed_sr(issue: Issue, reason: str) -> Dataset:
    lines = [
        (codes.CONCLUSION, "Not analysed. This says nothing about whether there are lesions."),
        (codes.REASON, reason),
    ]
    return _document(issue, "not analysed", lines)


def _document(
    issue: Issue,
    title: str,
    lines: Sequence[tuple[Code, str]],
    response: Iterable[Item] = (),
    groups: Sequence[Item] = (),
    evidence: list[Item] | None = None,
) -> Dataset:
    predecessors, amended = None, []
    if replaced := issue.replaces:
        replaced_uid = replaced["sop_instance_uid"]
        predecessors = _in_study(issue, {replaced["series_uid"]: [reference(replaced["sop_class_uid"], replaced_uid)]})
        amended = [(codes.COMMENT, f"Amended: this replaces the report {replaced_uid}. {' '.join(issue.changes)}")]
    summary = [text(*line) for line in (*lines, *amended, (codes.COMMENT, narrative.DISCLAIMER))]
    content = [
        code(codes.LANGUAGE, codes.ENGLISH, MODIFIER),
        code(codes.OBSERVER_TYPE, codes.DEVICE, CONTEXT),
        uid_reference(codes.OBSERVER_UID, DEVICE_UID, CONTEXT),
        text(codes.OBSERVER_NAME, "bmcad", CONTEXT),
        text(codes.OBSERVER_MODEL, f"bmcad {__version__}", CONTEXT),
        code(codes.PROCEDURE_REPORTED, codes.MRI, MODIFIER),
        container(codes.QUALITATIVE_EVALUATIONS, [*summary, *response]),
        *([container(codes.IMAGING_MEASUREMENTS, groups)] if groups else []),
    ]
    root = dict(container(codes.MEASUREMENT_REPORT, content, template=REPORT_TEMPLATE))
    del root["RelationshipType"]
    return issue.build(
        "sr",
        uid.Comprehensive3DSRStorage,
        title,
        **root,
        **date_and_time("Content"),
        Modality="SR",
        CompletionFlag="COMPLETE",
        VerificationFlag="UNVERIFIED",
        PreliminaryFlag="PRELIMINARY",
        CodingSchemeIdentificationSequence=[{"CodingSchemeDesignator": codes.PRIVATE, "CodingSchemeName": "bmcad"}],
        ReferencedPerformedProcedureStepSequence=[],
        PerformedProcedureCodeSequence=[],
        PredecessorDocumentsSequence=predecessors,
        CurrentRequestedProcedureEvidenceSequence=evidence,
    )


def _in_study(issue: Issue, by_series: dict[str, list[Item]]) -> list[Item]:
    series = [{"SeriesInstanceUID": key, "ReferencedSOPSequence": instances} for key, instances in by_series.items()]
    return [{"StudyInstanceUID": issue.study.uid, "ReferencedSeriesSequence": series}]


def _coded_response(findings: Findings) -> Iterator[Item]:
    assessment, response = findings.assessment, findings.assessment.response
    if response:
        pairs = [
            (codes.RESPONSE_METHOD, codes.RANO),
            (codes.CURRENT_RESPONSE, codes.OVERALL[response.diameter]),
            (codes.VOLUME_RESPONSE, codes.OVERALL[response.volume]),
            (codes.TARGET_RESPONSE, codes.TARGET.get(response.target_category)),
            (codes.NON_TARGET_RESPONSE, codes.NON_TARGET.get(response.non_target_category)),
        ]
        yield from (code(name, value) for name, value in pairs if value is not None)
    for name, sums, unit in (
        (codes.SUM_OF_DIAMETERS, assessment.diameters, codes.MM),
        (codes.SUM_OF_VOLUMES, assessment.volumes, codes.MM3),
    ):
        if sums:
            yield number(name, sums.current, unit)


def _groups(source: Source, findings: Findings, lesion: LesionFinding, segment: Item) -> list[Item]:
    """Two groups under one Tracking UID. OHIF draws the first, and shows a blank viewport given only the second."""
    outline, size, side = lesion.outline, lesion.size, codes.SIDES.get(lesion.side)
    assert outline is not None
    tracking = [
        text(codes.TRACKING_IDENTIFIER, f"Lesion {lesion.number}", CONTEXT),
        uid_reference(codes.TRACKING_UID, lesion.tracking_uid, CONTEXT),
    ]
    laterality = [code(codes.LATERALITY, side, MODIFIER)] if side else []
    finding = [
        code(codes.FINDING, codes.finding_of(findings.metastases_established)),
        code(codes.FINDING_SITE, codes.site_of(lesion.place), MODIFIER, *laterality),
    ]
    time_point = [text(codes.TIME_POINT, str(findings.date or "undated"), CONTEXT)]
    if findings.assessment.is_baseline:
        time_point.append(code(codes.TIME_POINT_TYPE, codes.BASELINE, CONTEXT))
    lengths = [
        *tracking,
        *finding,
        *time_point,
        number(codes.LONG_AXIS, size.long_axis_mm, codes.MM, _line(source, outline, outline.long_axis_lps_mm)),
        number(codes.SHORT_AXIS, size.short_axis_mm, codes.MM, _line(source, outline, outline.short_axis_lps_mm)),
    ]
    volume = [
        *tracking,
        code(codes.FINDING_CATEGORY, codes.ALTERED_STRUCTURE),
        *finding,
        text(codes.ALGORITHM_NAME, "bmcad", MODIFIER),
        text(codes.ALGORITHM_VERSION, __version__, MODIFIER),
        text(codes.ALGORITHM_PARAMETERS, f"model {findings.model}", MODIFIER),
        *time_point,
        number(codes.VOLUME, size.volume_mm3, codes.MM3),
        number(codes.CERTAINTY, round(100 * outline.confidence, 1), codes.PERCENT),
        code(codes.LESION_ROLE, codes.ROLES[findings.look(lesion)]),
        content_items.image(codes.REFERENCED_SEGMENT, segment),
        uid_reference(codes.SOURCE_SERIES, source.series_uid),
    ]
    return [
        container(codes.MEASUREMENT_GROUP, content, "CONTINUOUS", template)
        for content, template in ((lengths, LENGTHS_TEMPLATE), (volume, VOLUME_TEMPLATE))
    ]


def _line(source: Source, outline: Outline, ends: tuple[Point, Point]) -> Item:
    """An axis, projected onto the source slice nearest to the middle of the lesion's long axis."""
    grid = source.grid
    index = int(np.clip(round(grid.to_index(outline.long_axis_lps_mm)[:, 0].mean()), 0, grid.shape[0] - 1))
    # Image coordinates are (column, row) from the corner of the first pixel, not its centre.
    _, rows, columns = grid.to_index(ends).T + HALF_PIXEL
    points = np.column_stack([columns.clip(0, grid.shape[2]), rows.clip(0, grid.shape[1])])
    drawn_on = content_items.image(codes.SOURCE, image_reference(source.slices[index]), "SELECTED FROM")
    return content_items.node(
        "SCOORD", codes.SOURCE, "INFERRED FROM", drawn_on, GraphicType="POLYLINE", GraphicData=points.ravel().tolist()
    )
