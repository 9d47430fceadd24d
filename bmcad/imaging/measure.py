"""A lesion's size, on its sub-voxel outline and in the patient's axial planes, however it was scanned."""

from collections.abc import Sequence
from dataclasses import dataclass

import contourpy
import numpy as np

from bmcad.imaging.boxes import Box
from bmcad.imaging.volume import Array, Grid, Volume

STEP_MM = 0.5
ON_THE_EDGE = 1e-5
"""A binary mask's edge runs right through many samples. Each of those counts as half inside."""
RESOLVED_STEPS = 1.25
"""Slices resolve a lesion whose long axis is at least this many of their steps."""
_ANGLES = np.linspace(0, np.pi, 90, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True, eq=False)
class Measurement:
    long_axis_lps_mm: Array
    short_axis_lps_mm: Array
    volume_mm3: float
    centroid_lps_mm: Array
    covariance_mm2: Array

    @property
    def long_axis_mm(self) -> float:
        return float(np.linalg.norm(np.diff(self.long_axis_lps_mm, axis=0)))

    @property
    def short_axis_mm(self) -> float:
        return float(np.linalg.norm(np.diff(self.short_axis_lps_mm, axis=0)))


def contours(plane: Array) -> list[Array]:
    """The closed lines where a plane crosses zero, as (row, column) points."""
    lines = contourpy.contour_generator(z=np.pad(plane, 1, constant_values=-1e6), line_type="Separate").lines(0)
    return [np.asarray(line)[:, ::-1] - 1 for line in lines]


def measure(level_set: Volume) -> Measurement:
    """`level_set` is positive inside the lesion and negative outside."""
    inside = level_set.grid.to_lps(np.argwhere(level_set.voxels > 0))
    step_mm = STEP_MM if np.ptp(inside, axis=0).max() < 30 else 2 * STEP_MM
    # One sample falls on a voxel that is inside, so that even the smallest lesion has an outline.
    grid = Grid.around(inside, step_mm, margin_mm=float(level_set.grid.spacing_mm.max()) + step_mm)
    anchor = grid.to_index(level_set.grid.to_lps(np.unravel_index(level_set.voxels.argmax(), level_set.grid.shape)))
    grid = Grid.build(grid.shape, grid.affine[:3, :3], grid.to_lps(anchor - np.rint(anchor)))
    fine = level_set.resample(grid, outside=-1).voxels

    widest, level, outline = -1.0, 0, np.zeros((1, 2))
    for index in np.flatnonzero((fine > 0).any(axis=(1, 2))).tolist():
        points = np.concatenate(contours(fine[index]))
        if (width := np.ptp(points @ _DIRECTIONS, axis=0).max()) > widest:
            widest, level, outline = width, index, points
    ends = _long_axis(outline)
    cloud = grid.to_lps(np.argwhere(fine > 0))

    def in_patient(pair: Array) -> Array:
        return grid.to_lps(np.column_stack([[level, level], pair]))

    return Measurement(
        long_axis_lps_mm=in_patient(ends),
        short_axis_lps_mm=in_patient(_short_axis(contours(fine[level]), ends)),
        volume_mm3=float(np.sum(fine > ON_THE_EDGE) + np.sum(np.abs(fine) <= ON_THE_EDGE) / 2) * grid.voxel_mm3,
        centroid_lps_mm=cloud.mean(0),
        covariance_mm2=np.cov(cloud.T, bias=True) + np.eye(3) * step_mm**2 / 12,
    )


def _long_axis(outline: Array) -> Array:
    along = outline @ _DIRECTIONS
    best = along[:, np.ptp(along, axis=0).argmax()]
    return outline[[best.argmin(), best.argmax()]]


def _short_axis(lines: list[Array], long_axis: Array) -> Array:
    """The longest chord at right angles to the long axis."""
    along = long_axis[1] - long_axis[0]
    length = np.linalg.norm(along)
    frame = np.array([along, [-along[1], along[0]]]) / max(length, 1e-9)
    starts, stops = (
        (np.concatenate([line[part] for line in lines]) - long_axis[0]) @ frame.T for part in (np.s_[:-1], np.s_[1:])
    )
    stations = np.linspace(0, length, 41)[1:-1, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (stations - starts[:, 0]) / (stops[:, 0] - starts[:, 0])
        across = starts[:, 1] + share * (stops[:, 1] - starts[:, 1])
    crosses = (share >= 0) & (share <= 1)
    if not crosses.any():
        return long_axis[[0, 0]]
    low, high = np.where(crosses, across, np.inf).min(1), np.where(crosses, across, -np.inf).max(1)
    best = (high - low).argmax()
    return long_axis[0] + np.array([[stations[best, 0], low[best]], [stations[best, 0], high[best]]]) @ frame


def on_grid(level_set: Volume, grid: Grid) -> tuple[Box, Array]:
    """The lesion's voxels on another grid, as a box and a mask in it. It keeps at least its centre voxel."""
    box = grid.box_around(level_set.grid.corners_lps_mm)
    part = grid.crop(box)
    if 0 in part.shape:
        return box, np.zeros(part.shape, bool)
    mask = level_set.resample(part, outside=-1).voxels > 0
    if not mask.any():
        centre = part.to_index(level_set.grid.centre_of(level_set.voxels > 0))
        mask[tuple(np.clip(np.rint(centre).astype(int), 0, np.array(part.shape) - 1))] = True
    return box, mask


def overlap(first: Volume, second: Volume) -> bool:
    """Whether two lesions' level sets share a voxel."""
    return bool(((first.voxels > 0) & (second.resample(first.grid, outside=-1).voxels > 0)).any())


def label_map(lesions: Sequence[Sequence[Volume]], grid: Grid) -> Array:
    """Label i + 1 wherever a level set of lesion i is positive. Every lesion keeps at least one voxel."""
    labels = np.zeros(grid.shape, np.uint8 if len(lesions) < 256 else np.uint16)
    parts = [
        (label, *on_grid(level_set, grid)) for label, level_sets in enumerate(lesions, 1) for level_set in level_sets
    ]
    for label, box, mask in sorted(parts, key=lambda part: -part[2].sum()):
        labels[box][mask] = label
    return labels
