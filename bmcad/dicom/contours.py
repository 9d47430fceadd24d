"""Outlines that other programs wrote, as SEG or RTSTRUCT, read onto their source's grid."""

import re
from collections.abc import Iterator
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom import Dataset, uid

from bmcad.dicom.header import item, numbers, text, values
from bmcad.errors import CorruptError
from bmcad.imaging.volume import Array, Grid, Volume

CONTOUR_CLASSES = (uid.SegmentationStorage, uid.RTStructureSetStorage)


def referenced_series(header: Dataset) -> str:
    if "ReferencedSeriesSequence" in header:
        return text(item(header, "ReferencedSeriesSequence"), "SeriesInstanceUID")
    study = item(item(header, "ReferencedFrameOfReferenceSequence"), "RTReferencedStudySequence")
    return text(item(study, "RTReferencedSeriesSequence"), "SeriesInstanceUID")


def read_structures(path: Path, grid: Grid, wanted: re.Pattern[str]) -> Iterator[Array]:
    """A mask for each structure whose name or type matches."""
    try:
        dataset = pydicom.dcmread(path, force=True)
        yield from (_segments if dataset.SOPClassUID == uid.SegmentationStorage else _regions)(dataset, grid, wanted)
    except (AttributeError, KeyError, ValueError, RuntimeError, IndexError) as error:
        raise CorruptError(f"its outlines cannot be read ({type(error).__name__})") from error


def _segments(dataset: Dataset, grid: Grid, wanted: re.Pattern[str]) -> Iterator[Array]:
    segmentation = highdicom.seg.Segmentation.from_dataset(dataset, copy=False)
    for segment in dataset.SegmentSequence:
        kind = text(item(segment, "SegmentedPropertyTypeCodeSequence"), "CodeMeaning")
        if wanted.search(f"{text(segment, 'SegmentLabel')} {kind}"):
            found = segmentation.get_volume(segment_numbers=[segment.SegmentNumber], allow_missing_positions=True)
            voxels = np.asarray(found.array[..., 0], np.float32)
            yield Volume(voxels, Grid(voxels.shape, found.affine)).resample(grid).voxels > 0.5


def _regions(dataset: Dataset, grid: Grid, wanted: re.Pattern[str]) -> Iterator[Array]:
    from matplotlib.path import Path as Polygon  # Slow to import, and only training reads an RTSTRUCT.

    kinds = {
        roi.ReferencedROINumber: text(roi, "RTROIInterpretedType")
        for roi in values(dataset, "RTROIObservationsSequence")
    }
    # Planning systems often type every target PTV, so only GTV adds to what the name says.
    names = {
        roi.ROINumber: text(roi, "ROIName") + " GTV" * (kinds.get(roi.ROINumber) == "GTV")
        for roi in dataset.StructureSetROISequence
    }
    for region in dataset.ROIContourSequence:
        if not wanted.search(names[region.ReferencedROINumber]):
            continue
        mask = np.zeros(grid.shape, bool)
        for contour in values(region, "ContourSequence"):
            points = grid.to_index(np.reshape(numbers(contour, "ContourData"), (-1, 3)))
            level = round(points[:, 0].mean())
            if np.abs(points[:, 0] - level).max() > 0.3 or not 0 <= level < grid.shape[0]:
                raise CorruptError("a contour does not lie in one of the series' slices")
            box = grid.box_around(grid.to_lps(points))[1:]
            pixels = np.mgrid[box].reshape(2, -1).T
            # A contour inside another is a hole.
            mask[level][box] ^= Polygon(points[:, 1:]).contains_points(pixels).reshape(mask[level][box].shape)
        yield mask
