"""Resampling as nnU-Net does it: by splines, but slice by slice where the slices are far thicker than the pixels."""

from typing import Any

import numpy as np
from scipy import ndimage

from bmcad.imaging.volume import Array, Grid, Volume

ANISOTROPY = 3
"""Slices that are this many times thicker than the pixels are resampled apart."""


def grid_at(grid: Grid, spacing_mm: Array) -> Grid:
    """The same box, from edge to edge, in voxels of about that size."""
    shape = np.maximum(np.rint(grid.shape * grid.spacing_mm / spacing_mm), 1)
    scale = grid.shape / shape
    return Grid.build(shape, grid.affine[:3, :3] * scale, grid.to_lps((scale - 1) / 2))


def resized(volume: Volume, grid: Grid, settings: dict[str, Any]) -> Volume:
    """`grid` spans the same box. `settings` are the plans' arguments to the resampling function."""
    thick_axis = _thick_axis(volume.grid, grid, settings.get("force_separate_z"))
    voxels = volume.voxels
    for axis, count in enumerate(grid.shape):
        order = settings.get("order_z", 0) if axis == thick_axis else settings.get("order", 3)
        # Splines are separable, and one axis at a time is far quicker than all three at once.
        voxels = np.moveaxis(np.tensordot(_weights(voxels.shape[axis], count, order), voxels, (1, axis)), 0, axis)
    return Volume(np.ascontiguousarray(voxels.clip(volume.voxels.min(), volume.voxels.max())), grid)


def _weights(before: int, after: int, order: int) -> Array:
    """Of each old sample in each new one."""
    units = np.eye(before, dtype=np.float32)
    return np.stack(
        [ndimage.zoom(unit, after / before, order=order, mode="nearest", grid_mode=True) for unit in units], 1
    )


def _thick_axis(source: Grid, target: Grid, forced: bool | None) -> int | None:
    for spacing_mm in (source.spacing_mm, target.spacing_mm):
        if spacing_mm.max() > ANISOTROPY * spacing_mm.min() if forced is None else forced:
            (thickest,) = np.nonzero(np.isclose(spacing_mm, spacing_mm.max()))
            return int(thickest[0]) if len(thickest) == 1 else None
    return None
