"""From a series' images to one volume. Geometry comes from positions and orientation alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import pairwise

import numpy as np
from pydicom import Dataset

from bmcad import limits
from bmcad.dicom.files import Instance
from bmcad.dicom.header import item, items, number, numbers, text
from bmcad.dicom.pixels import signal
from bmcad.errors import CorruptError, IncompleteError, UnsuitableError
from bmcad.imaging.arrays import floats
from bmcad.imaging.volume import Array, Grid, Volume

MIN_SLICES = 10
MAX_STEP_MM = 8.0
SAME_PLACE_MM = 0.05
SAME_COSINE = 1e-3
NOT_MAGNITUDE = {"P", "R", "I", "PHASE", "REAL", "IMAGINARY"}


class Component(IntEnum):
    """Of the signal, from the least useful to the most."""

    NOT_MAGNITUDE = auto()
    FAT = auto()
    OPPOSED_PHASE = auto()
    WHOLE = auto()
    WATER = auto()


DIXON_COMPONENTS = {
    **dict.fromkeys(["F", "FAT", "FAT_FRAC", "FAT_FRACTION", "FF"], Component.FAT),
    **dict.fromkeys(["OP", "OUT_PHASE", "OPP_PHASE", "OUT_OF_PHASE"], Component.OPPOSED_PHASE),
    **dict.fromkeys(["W", "WATER"], Component.WATER),
}


@dataclass(frozen=True, eq=False)
class Frame:
    instance: Instance
    index: int
    """Its place among the instance's frames."""
    position: Array
    plane: Array
    """Six direction cosines, the row and column spacing, and the numbers of rows and columns."""
    thickness_mm: float | None
    echo_ms: float
    repeat: float
    component: Component
    rescale: tuple[float, float]

    @property
    def order(self) -> float:
        return (number(self.instance.header, "InstanceNumber") or 0) + self.index


def _component(kinds: list[str]) -> Component:
    if not NOT_MAGNITUDE.isdisjoint(kinds[2:4]):
        return Component.NOT_MAGNITUDE
    return next((DIXON_COMPONENTS[kind] for kind in kinds[2:] if kind in DIXON_COMPONENTS), Component.WHOLE)


def frames_of(instance: Instance) -> Iterator[Frame]:
    """Those that have a place. Scanners add pictures of text and of the slices' plan, which have none."""
    header = instance.header
    shared = item(header, "SharedFunctionalGroupsSequence")
    groups = items(header, "PerFrameFunctionalGroupsSequence")
    if (number(header, "NumberOfFrames") or 1) != max(len(groups), 1):
        return
    for index, own in enumerate(groups or [None]):

        def macro(keyword: str, own: Dataset | None = own) -> Dataset:
            return header if own is None else item(own, keyword) or item(shared, keyword)

        measures, scale = macro("PixelMeasuresSequence"), macro("PixelValueTransformationSequence")
        content, echo = macro("FrameContentSequence"), macro("MREchoSequence")
        position = numbers(macro("PlanePositionSequence"), "ImagePositionPatient")
        cosines = numbers(macro("PlaneOrientationSequence"), "ImageOrientationPatient")
        plane = [*cosines, *numbers(measures, "PixelSpacing"), *numbers(header, "Rows"), *numbers(header, "Columns")]
        if len(position) != 3 or len(cosines) != 6 or len(plane) != 10 or min(plane[6:]) <= 0:
            continue
        frame_type = macro("MRImageFrameTypeSequence")
        kinds = text(frame_type, "ImageType" if own is None else "FrameType").upper().split()
        is_magnitude = text(frame_type, "ComplexImageComponent") not in NOT_MAGNITUDE
        repeats = ("TemporalPositionIndex", "TemporalPositionIdentifier", "AcquisitionNumber")
        yield Frame(
            instance=instance,
            index=index,
            position=np.array(position),
            plane=np.array(plane),
            thickness_mm=abs(number(measures, "SpacingBetweenSlices") or 0) or number(measures, "SliceThickness"),
            echo_ms=number(echo, "EchoTime") or number(echo, "EffectiveEchoTime") or number(header, "EchoNumbers") or 0,
            repeat=next(filter(None, (number(content, keyword) for keyword in repeats)), 0),
            component=_component(kinds) if is_magnitude else Component.NOT_MAGNITUDE,
            rescale=(number(scale, "RescaleSlope") or 1, number(scale, "RescaleIntercept") or 0),
        )


@dataclass(frozen=True, eq=False)
class Stack:
    """Evenly spaced, parallel slices, in order along their normal."""

    places: list[list[Frame]]
    """The frames at each position; the last is the one to use."""
    grid: Grid

    @property
    def frames(self) -> list[Frame]:
        return [place[-1] for place in self.places]

    @classmethod
    def build(cls, instances: Sequence[Instance]) -> Stack:
        frames = main_plane(_best_component([frame for instance in instances for frame in frames_of(instance)]))
        plane = np.median([frame.plane for frame in frames], axis=0)
        along_row, along_column = plane[:3], plane[3:6]
        normal = np.cross(along_row, along_column)
        if np.abs(np.linalg.norm([along_row, along_column, normal], axis=1) - 1).max() > 0.01:
            raise CorruptError("the image orientation is not two unit vectors at right angles")
        places = _one_image_a_place(frames, normal)
        if len(places) < MIN_SLICES:
            raise IncompleteError(f"it has {len(places)} slices, too few to cover a brain")
        positions = np.array([place[-1].position for place in places])
        step = _even_step(positions, normal, [place[-1] for place in places])
        steps = np.column_stack([step, along_column * plane[6], along_row * plane[7]])
        grid = Grid.build([len(places), *plane[8:]], steps, positions[0])
        if np.prod(grid.shape, dtype=float) > limits.SERIES_VOXELS:
            raise UnsuitableError(f"it has the shape {grid.shape}; the limit is {limits.SERIES_VOXELS:,} voxels")
        if (span := (grid.spacing_mm * grid.shape).max()) > limits.FIELD_OF_VIEW_MM:
            raise UnsuitableError(f"it spans {span:.0f} mm; the limit is {limits.FIELD_OF_VIEW_MM} mm")
        return cls(places, grid)

    def load(self) -> Volume:
        """As unsigned 16-bit numbers where those hold the signal, which halves the memory. Else as float32."""
        voxels: Array = np.zeros(self.grid.shape, np.uint16)
        wanted: dict[Instance, list[tuple[int, Frame]]] = {}
        for slot, frame in enumerate(self.frames):
            wanted.setdefault(frame.instance, []).append((slot, frame))
        for instance, slots in wanted.items():
            pixels = instance.pixels()
            for slot, frame in slots:
                plane = signal(pixels[frame.index], instance.header, *frame.rescale)
                if not (plane.dtype.kind in "iu" and plane.itemsize <= 2 and plane.min() >= 0):
                    voxels = floats(voxels)
                voxels[slot] = plane
        if len({len(place) for place in self.places}) > 1:
            for first, *_, last in (place for place in self.places if len(place) > 1):
                if not np.array_equal(first.instance.pixels()[first.index], last.instance.pixels()[last.index]):
                    raise IncompleteError("some slices have two different images, and nothing says which to use")
        return Volume(voxels, self.grid)


def _best_component(frames: list[Frame]) -> list[Frame]:
    if not frames:
        raise CorruptError("no image has a valid position, orientation, pixel spacing and size")
    best = max(frame.component for frame in frames)
    if best <= Component.FAT:
        raise UnsuitableError("it has only fat images" if best is Component.FAT else "it has no magnitude images")
    return [frame for frame in frames if frame.component is best]


def main_plane(frames: list[Frame]) -> list[Frame]:
    """The largest set of parallel frames: Philips and GE put a reference picture into a reformat's series."""
    keys = [tuple(frame.plane.round(2) + 0) for frame in frames]
    commonest = frames[keys.index(Counter(keys).most_common(1)[0][0])].plane
    return [frame for frame in frames if np.abs(frame.plane - commonest).max() < SAME_COSINE]


def by_position(frames: list[Frame], normal: Array) -> list[list[Frame]]:
    places: list[list[Frame]] = []
    for frame in sorted(frames, key=lambda frame: frame.position @ normal):
        if places and (frame.position - places[-1][0].position) @ normal < SAME_PLACE_MM:
            places[-1].append(frame)
        else:
            places.append([frame])
    return [sorted(place, key=lambda frame: frame.order) if len(place) > 1 else place for place in places]


def _one_image_a_place(frames: list[Frame], normal: Array) -> list[list[Frame]]:
    """Of several echoes keep the first, the most T1-weighted; of several repeats the last, the most enhanced."""
    places = by_position(frames, normal)
    for attribute, pick in (("echo_ms", min), ("repeat", max)):
        if sum(len({getattr(frame, attribute) for frame in place}) > 1 for place in places) > 2:
            best = pick(getattr(frame, attribute) for frame in frames)
            frames = [frame for frame in frames if getattr(frame, attribute) == best]
            places = by_position(frames, normal)
    return places


def _even_step(positions: Array, normal: Array, frames: list[Frame]) -> Array:
    distances = np.diff(positions @ normal)
    usual = np.percentile(distances, 25)
    if distances.max() > 1.5 * usual:
        raise IncompleteError(f"slices are missing: a gap of {distances.max():.1f} mm among steps of {usual:.1f} mm")
    step = (positions[-1] - positions[0]) / len(distances)
    if np.abs(positions[0] + np.arange(len(positions))[:, None] * step - positions).max() > max(0.15 * usual, 0.1):
        raise UnsuitableError("its slices are unevenly spaced or out of line")
    stated = frames[0].thickness_mm
    if stated and usual > 1.9 * stated and all(abs(a.order - b.order) > 1 for a, b in pairwise(frames)):
        raise IncompleteError(f"every other slice is missing: steps of {usual:.1f} mm for slices of {stated:g} mm")
    check_step(usual)
    return step


def check_step(step_mm: float) -> None:
    if step_mm > MAX_STEP_MM + SAME_PLACE_MM:
        raise UnsuitableError(f"its slices are {step_mm:.1f} mm apart; the limit is {MAX_STEP_MM:g} mm")
