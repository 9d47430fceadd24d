"""Outlines that other programs wrote, as SEG or RTSTRUCT: what each is called, and where it lies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from bmcad import limits
from bmcad.dicom.files import Instance, read_instance
from bmcad.dicom.header import item, items, number, numbers, text
from bmcad.dicom.stack import Frame, frames_of
from bmcad.errors import CorruptError
from bmcad.imaging.polygons import mask_of
from bmcad.imaging.volume import Array, Grid, Volume

LABEL_MAP_STORAGE = uid.UID("1.2.840.10008.5.1.4.1.1.66.7")
SEG_CLASSES = (uid.SegmentationStorage, LABEL_MAP_STORAGE)
CONTOUR_CLASSES = (*SEG_CLASSES, uid.RTStructureSetStorage)
CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR", "")
TARGET_TYPES = ("GTV", "CTV", "PTV")
FARTHEST_MM = 1e5
SAME_PLANE_MM = 0.05


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    kind: str
    """An RTSTRUCT's interpreted type, or the meaning of a segment's property type."""
    mask_on: Callable[[Grid], Array]
    contours: list[Array] | None = None
    """The closed ones, in patient coordinates. A segment has None."""
    number: int = 0


@dataclass(frozen=True)
class DrawnOn:
    """All that an object says of its source. Any part may be missing."""

    series_uids: frozenset[str]
    image_uids: frozenset[str]
    frame_uids: frozenset[str]

    @classmethod
    def read(cls, header: Dataset) -> DrawnOn:
        frames = items(header, "ReferencedFrameOfReferenceSequence")
        studies = [study for frame in frames for study in items(frame, "RTReferencedStudySequence")]
        series = items(header, "ReferencedSeriesSequence")
        series += [one for study in studies for one in items(study, "RTReferencedSeriesSequence")]
        lists = ("ReferencedInstanceSequence", "ContourImageSequence")
        images = [image for one in series for keyword in lists for image in items(one, keyword)]
        images += items(header, "SourceImageSequence")
        regions = items(header, "StructureSetROISequence")

        def uids(datasets: list[Dataset], keyword: str) -> frozenset[str]:
            return frozenset(text(one, keyword) for one in datasets) - {""}

        return cls(
            uids(series, "SeriesInstanceUID"),
            uids(images, "ReferencedSOPInstanceUID"),
            uids([header, *frames], "FrameOfReferenceUID") | uids(regions, "ReferencedFrameOfReferenceUID"),
        )


def read_structures(path: Path) -> list[Structure]:
    instance = read_instance(path)
    if instance is None:
        raise CorruptError("its outlines cannot be read")
    is_seg = text(instance.header, "SOPClassUID") in SEG_CLASSES
    with _reading():
        return list(_Segmentation(instance).structures() if is_seg else _regions(instance.header))


def possible_targets(structures: Sequence[Structure]) -> list[Structure]:
    """By their types alone. Some programs give every structure one type, which then says nothing."""
    are_typed = len({one.kind for one in structures}) > 1
    return [one for one in structures if one.kind in (*TARGET_TYPES, "") or not are_typed]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError, IndexError, OverflowError) as error:
        raise CorruptError(f"its outlines cannot be read ({type(error).__name__})") from error


def _regions(header: Dataset) -> Iterator[Structure]:
    kinds = {
        number(one, "ReferencedROINumber"): text(one, "RTROIInterpretedType").upper()
        for one in items(header, "RTROIObservationsSequence")
    }
    drawn = {number(one, "ReferencedROINumber"): one for one in items(header, "ROIContourSequence")}
    for region in items(header, "StructureSetROISequence"):
        key = number(region, "ROINumber")
        listed = items(drawn.get(key, Dataset()), "ContourSequence")
        contours = [_points(one) for one in listed if text(one, "ContourGeometricType") in CLOSED]
        contours = [points for points in contours if len(points) >= 3]
        yield Structure(
            text(region, "ROIName"), kinds.get(key, ""), partial(_region_mask, contours), contours, int(key or 0)
        )


def _points(contour: Dataset) -> Array:
    points = np.reshape(numbers(contour, "ContourData"), (-1, 3))
    if not len(points) or np.abs(points).max() > FARTHEST_MM:
        raise CorruptError("a contour's points cannot be read")
    return points


def _region_mask(contours: list[Array], grid: Grid) -> Array:
    return mask_of(contours, grid) if contours else np.zeros(grid.shape, bool)


class _Segmentation:
    """Binary, fractional or a label map. Its frames may come in any order, and on a grid of their own."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.header = instance, instance.header
        self.is_label_map = text(self.header, "SegmentationType") == "LABELMAP"
        self._per_frame = items(self.header, "PerFrameFunctionalGroupsSequence")
        self._pixels: Array | None = None
        self._frames: list[Frame] = []

    def structures(self) -> Iterator[Structure]:
        for segment in items(self.header, "SegmentSequence"):
            key = int(number(segment, "SegmentNumber") or 0)
            kind = text(item(segment, "SegmentedPropertyTypeCodeSequence"), "CodeMeaning")
            if key and kind.lower() != "background":
                yield Structure(text(segment, "SegmentLabel"), kind, partial(self._mask, key))

    def _mask(self, key: int, grid: Grid) -> Array:
        with _reading():
            drawn = self._drawn(key)
            mask = np.zeros(grid.shape, bool)
            if drawn:
                own = self._volume(drawn, grid)
                box = grid.box_around(own.grid.corners_lps_mm, margin_mm=own.grid.spacing_mm.max())
                if mask[box].size:
                    mask[box] = own.resample(grid.crop(box)).voxels > 0.5
            return mask

    def _drawn(self, key: int) -> list[tuple[Frame, Array]]:
        """The frames that hold any of the segment, each with its mask."""
        if self._pixels is None:
            self._frames = list(frames_of(self.instance))
            count = number(self.header, "NumberOfFrames") or 1
            if len(self._frames) != count:
                raise CorruptError("it does not give the position of each frame")
            if count * np.prod(self._frames[0].plane[8:]) > limits.OBJECT_PIXELS:
                raise CorruptError(f"it has over {limits.OBJECT_PIXELS:,} pixels")
            self._pixels = self.instance.pixels()
        if self.is_label_map:
            masks = ((frame, self._pixels[frame.index] == key) for frame in self._frames)
        else:
            half = (number(self.header, "MaximumFractionalValue") or 1) / 2
            own = (frame for frame in self._frames if self._segment_of(frame) == key)
            masks = ((frame, self._pixels[frame.index] >= half) for frame in own)
        return [(frame, mask) for frame, mask in masks if mask.any()]

    def _segment_of(self, frame: Frame) -> float | None:
        own = self._per_frame[frame.index : frame.index + 1]
        groups = (*own, item(self.header, "SharedFunctionalGroupsSequence"))
        named = (number(item(one, "SegmentIdentificationSequence"), "ReferencedSegmentNumber") for one in groups)
        return next(filter(None, named), None)

    def _volume(self, drawn: list[tuple[Frame, Array]], source: Grid) -> Volume:
        first = drawn[0][0]
        along_row, along_column = first.plane[:3], first.plane[3:6]
        normal = np.cross(along_row, along_column)
        heights = np.array([frame.position @ normal for frame, _ in drawn])
        step_mm = self._step_mm(normal, source)
        slots = np.rint((heights - heights.min()) / step_mm).astype(int)
        if slots.max() * step_mm > limits.FIELD_OF_VIEW_MM:
            raise CorruptError(f"its frames span over {limits.FIELD_OF_VIEW_MM} mm")
        lowest, highest = (drawn[int(index)][0].position for index in (heights.argmin(), heights.argmax()))
        step = (highest - lowest) / slots.max() if slots.max() else normal * step_mm
        voxels = np.zeros((slots.max() + 1, *drawn[0][1].shape), bool)
        for slot, (_, mask) in zip(slots, drawn, strict=True):
            voxels[slot] |= mask
        steps = np.column_stack([step, along_column * first.plane[6], along_row * first.plane[7]])
        return Volume(voxels, Grid.build(voxels.shape, steps, lowest))

    def _step_mm(self, normal: Array, source: Grid) -> float:
        """Empty frames are left out, so the least gap may be several steps. Viewers misstate the step."""
        gaps = np.diff(np.sort([frame.position @ normal for frame in self._frames]))
        gaps = gaps[gaps > SAME_PLANE_MM]
        source_step_mm = np.abs(normal @ source.affine[:3, :3]).max()
        stated_mm = self._frames[0].thickness_mm or 0
        is_on_source = np.allclose(self._frames[0].plane[6:8], source.spacing_mm[1:], atol=1e-3)
        for step_mm in (source_step_mm if is_on_source else 0, stated_mm, source_step_mm):
            if step_mm > SAME_PLANE_MM and np.allclose(gaps, np.rint(gaps / step_mm) * step_mm, 0.02, SAME_PLANE_MM):
                return float(step_mm)
        return float(gaps.min())
