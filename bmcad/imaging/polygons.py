"""Closed contours in parallel planes, as a mask on any grid."""

import itertools
from collections.abc import Sequence

import numpy as np

from bmcad.errors import CorruptError
from bmcad.imaging.volume import Array, Grid

SAME_PLANE_MM = 0.1
FLAT_MM = 0.5
"""How far a contour's points may stray from its plane."""
ON_SLICE_SHARE = 0.05
"""Of the step between slices."""
USUAL_SLAB_MM = 1.0
THICKEST_SLAB_MM = 5.0
SAMPLE_MM = 1.0


def mask_of(contours: Sequence[Array], grid: Grid) -> Array:
    """Each contour is its points in patient coordinates, and stands for a slab around its plane."""
    mask = np.zeros(grid.shape, bool)
    axes = _plane_axes(contours)
    planes = _by_plane([contour @ axes for contour in contours])
    levels = np.array(list(planes))
    slice_axis = _slice_axis(axes[:, 2], levels, grid)
    if slice_axis is not None:
        slab_mm = abs(grid.affine[:3, slice_axis] @ axes[:, 2])
    else:
        slab_mm = min(np.diff(levels).min(), THICKEST_SLAB_MM) if len(levels) > 1 else USUAL_SLAB_MM
    box = grid.box_around(np.concatenate(contours), margin_mm=slab_mm)
    near = grid.crop(box)
    indices = np.indices(near.shape).reshape(3, -1).T
    # Contours that cut across the voxels may cover only a part of a thick one.
    counts = np.maximum(np.rint(grid.spacing_mm / SAMPLE_MM), 1) if slice_axis is None else np.ones(3)
    offsets = itertools.product(*((np.arange(count) + 0.5) / count - 0.5 for count in counts))
    covered = sum(_inside(near.to_lps(indices + offset) @ axes, planes, slab_mm).astype(int) for offset in offsets)
    mask[box] = np.reshape(2 * covered > np.max(covered, initial=0), near.shape)
    return mask


def _plane_axes(contours: Sequence[Array]) -> Array:
    """Columns: two directions in the contours' planes, and their normal."""
    centred = np.concatenate([contour - contour.mean(0) for contour in contours])
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    if np.abs(centred @ axes[:, 2]).max() > FLAT_MM:
        raise CorruptError("a structure's contours do not lie in parallel planes")
    return axes


def _by_plane(contours: list[Array]) -> dict[float, list[Array]]:
    """By height along the normal, in order. A contour that is given twice counts once."""
    planes: dict[float, list[Array]] = {}
    level = -np.inf
    for contour in sorted({one.tobytes(): one for one in contours}.values(), key=lambda one: one[:, 2].mean()):
        if contour[:, 2].mean() - level > SAME_PLANE_MM:
            level = float(contour[:, 2].mean())
        planes.setdefault(level, []).append(contour[:, :2])
    return planes


def _slice_axis(normal: Array, levels: Array, grid: Grid) -> int | None:
    """The grid's axis on whose slices all the contours lie, if there is one."""
    steps_mm = normal @ grid.affine[:3, :3]
    axis = int(np.abs(steps_mm / grid.spacing_mm).argmax())
    tilt_mm = np.abs(np.delete(steps_mm * grid.shape, axis)).sum()
    slices = (levels - normal @ grid.to_lps(np.where(np.arange(3) == axis, 0, np.divide(grid.shape, 2)))) / steps_mm[
        axis
    ]
    off_slice = np.abs(slices - np.rint(slices)).max()
    return axis if tilt_mm < abs(steps_mm[axis]) / 2 and off_slice < ON_SLICE_SHARE else None


def _inside(points: Array, planes: dict[float, list[Array]], slab_mm: float) -> Array:
    from matplotlib.path import Path as Polygon  # Slow to import, and seldom needed.

    inside = np.zeros(len(points), bool)
    for level, polygons in planes.items():
        (chosen,) = np.nonzero(np.abs(points[:, 2] - level) <= slab_mm / 2 + 1e-3)
        # A contour inside another is a hole.
        inside[chosen] |= np.logical_xor.reduce([Polygon(one).contains_points(points[chosen, :2]) for one in polygons])
    return inside
