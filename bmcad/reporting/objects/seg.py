"""The lesions as a Segmentation on the source's own grid."""

import numpy as np
from pydicom import Dataset, uid

from bmcad import __version__
from bmcad.dicom.encoding import Item
from bmcad.dicom.source import Source
from bmcad.imaging.volume import Array
from bmcad.reporting.lesion_words import location
from bmcad.reporting.narrative import SHORT_DISCLAIMER
from bmcad.reporting.objects import codes, common
from bmcad.reporting.objects.codes import coded
from bmcad.reporting.objects.common import Issue
from bmcad.reporting.pictures.canvas import ROLE_COLOURS, Colour
from bmcad.tracking.findings import Findings, LesionFinding

DIMENSIONS = (
    ("SegmentIdentificationSequence", "ReferencedSegmentNumber", "Referenced Segment Number"),
    ("PlanePositionSequence", "ImagePositionPatient", "Image Position Patient"),
)
WHOLLY_INSIDE = 255
SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def build_seg(issue: Issue, source: Source, findings: Findings, labels: Array) -> Dataset:
    """`labels` holds i + 1 for `findings.shown[i]`. Segments count from 1; their names carry the lesion numbers."""
    grid, frames = source.grid, _frames(labels)
    ranks = {index: rank for rank, index in enumerate(sorted({index for _, index in frames}, reverse=True), 1)}
    pixels, encoding = _encoded(np.array([labels[index] == segment for segment, index in frames]))
    (between_mm,) = common.decimals(np.abs(grid.affine[:3, :1].T @ np.cross(*grid.axes.T[1:])))
    organisation = {"DimensionOrganizationUID": uid.generate_uid(None)}
    seg = issue.build(
        "seg",
        uid.SegmentationStorage,
        "lesions",
        **common.date_and_time("Content"),
        **encoding,
        Modality="SEG",
        ImageType=["DERIVED", "PRIMARY"],
        FrameOfReferenceUID=source.frame_of_reference_uid,
        PositionReferenceIndicator="",
        LossyImageCompression="00",
        PresentationLUTShape="IDENTITY",
        ContentLabel="BMCAD",
        ContentDescription=f"Enhancing lesions: {SHORT_DISCLAIMER}",
        ContentCreatorName="bmcad^automatic",
        SegmentsOverlap="NO",
        SegmentSequence=[_segment(findings, lesion, segment) for segment, lesion in enumerate(findings.shown, 1)],
        ReferencedSeriesSequence=[
            {"SeriesInstanceUID": source.series_uid, "ReferencedInstanceSequence": common.instance_references(source)}
        ],
        DimensionOrganizationSequence=[organisation],
        DimensionIndexSequence=[
            organisation
            | {"FunctionalGroupPointer": group, "DimensionIndexPointer": element, "DimensionDescriptionLabel": label}
            for group, element, label in DIMENSIONS
        ],
        SharedFunctionalGroupsSequence=[
            {
                "PlaneOrientationSequence": [common.orientation(source)],
                "PixelMeasuresSequence": [{**common.pixel_measures(source), "SpacingBetweenSlices": between_mm}],
            }
        ],
        NumberOfFrames=len(frames),
        PerFrameFunctionalGroupsSequence=[_frame(source, segment, index, ranks[index]) for segment, index in frames],
    )
    seg.add_new("PixelData", "OB", pixels.tobytes() + bytes(len(pixels) % 2))
    return seg


def _encoded(masks: Array) -> tuple[Array, Item]:
    """A bit a pixel, unless frames would then begin in mid-byte: archives serve those wrongly to a viewer."""
    _, rows, columns = masks.shape
    if rows * columns % 8 == 0:
        binary = {"SegmentationType": "BINARY", **common.pixel_module(rows, columns, bits=1)}
        return np.packbits(masks, axis=None, bitorder="little"), binary
    fractional = {
        "SegmentationType": "FRACTIONAL",
        "SegmentationFractionalType": "OCCUPANCY",
        "MaximumFractionalValue": WHOLLY_INSIDE,
        **common.pixel_module(rows, columns, bits=8),
    }
    return masks.ravel() * np.uint8(WHOLLY_INSIDE), fractional


def _frames(labels: Array) -> list[tuple[int, int]]:
    """Each segment with each slice that it reaches, from the last slice to the first."""
    used = np.flatnonzero(labels.any(axis=(1, 2))).tolist()
    pairs = [(segment, index) for index in used for segment in np.unique(labels[index][labels[index] > 0]).tolist()]
    return sorted(pairs, key=lambda pair: (pair[0], -pair[1]))


def _segment(findings: Findings, lesion: LesionFinding, segment: int) -> Item:
    (site,), side = coded(codes.site_of(lesion.place)), codes.SIDES.get(lesion.side)
    algorithm = {
        "AlgorithmFamilyCodeSequence": coded(codes.ARTIFICIAL_INTELLIGENCE),
        "AlgorithmName": "bmcad",
        "AlgorithmVersion": __version__,
        "AlgorithmParameters": f"model={findings.model}",
    }
    return {
        "SegmentNumber": segment,
        "SegmentLabel": f"Lesion {lesion.number}",
        "SegmentDescription": location(lesion),
        "SegmentedPropertyCategoryCodeSequence": coded(codes.ALTERED_STRUCTURE),
        "SegmentedPropertyTypeCodeSequence": coded(codes.finding_of(findings.metastases_established)),
        "SegmentAlgorithmType": common.how_outlined(lesion),
        "SegmentAlgorithmName": "bmcad",
        "SegmentationAlgorithmIdentificationSequence": [algorithm],
        "TrackingID": f"Lesion {lesion.number}",
        "TrackingUID": lesion.tracking_uid,
        "AnatomicRegionSequence": [{**site, "AnatomicRegionModifierSequence": coded(side) if side else None}],
        "RecommendedDisplayCIELabValue": cielab(ROLE_COLOURS[findings.emphasis(lesion)]),
    }


def _frame(source: Source, segment: int, index: int, rank: int) -> Item:
    image = {
        **common.image_reference(source.slices[index]),
        "SpatialLocationsPreserved": "YES",
        "PurposeOfReferenceCodeSequence": coded(codes.SOURCE_FOR_PROCESSING),
    }
    return {
        "DerivationImageSequence": [
            {"SourceImageSequence": [image], "DerivationCodeSequence": coded(codes.SEGMENTATION)}
        ],
        "FrameContentSequence": [{"DimensionIndexValues": [segment, rank]}],
        "PlanePositionSequence": [common.position(source, index)],
        "SegmentIdentificationSequence": [{"ReferencedSegmentNumber": segment}],
    }


def cielab(colour: Colour) -> list[int]:
    """From sRGB, each scaled to 16 bits. The white is D65, as viewers take it. No colour of bmcad's is near black."""
    linear = ((np.divide(colour, 255) + 0.055) / 1.055) ** 2.4
    x, y, z = np.cbrt(SRGB_TO_XYZ @ linear / SRGB_TO_XYZ.sum(1))
    lightness, red, yellow = 116 * y - 16, 500 * (x - y), 200 * (y - z)
    return [round(0xFFFF * share) for share in (lightness / 100, (red + 128) / 255, (yellow + 128) / 255)]
