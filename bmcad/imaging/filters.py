"""Filters along one axis at a time. As products of small matrices they are quicker than SciPy's, and run on a GPU."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from bmcad.imaging.arrays import beside, floats, library
from bmcad.imaging.boxes import Array, Box
from bmcad.threads import MOST_THREADS, side_by_side

BLOCK = 16
"""The planes that one product gives. Each draws on a few planes only, so most of a whole matrix would be zeros."""
WORTH_THREADS_VOXELS = 2_000_000
GAUSSIAN_REACH = 2.5
"""In standard deviations."""
MATRICES_IN_MEMORY = 64


def weighted(voxels: Array, weights: Sequence[Array | None]) -> Array:
    """For each axis, a matrix with a row for each new plane and a column for each old one. None leaves it alone."""
    matrices = [(axis, one) for axis, one in enumerate(weights) if one is not None]
    for axis, matrix in sorted(matrices, key=lambda pair: np.divide(*pair[1].shape)):
        voxels = _along(voxels, axis, matrix)
    return floats(voxels, copy=not matrices)


def _along(voxels: Array, axis: int, matrix: Array) -> Array:
    xp, shape = library(voxels), [len(matrix) if one == axis else side for one, side in enumerate(voxels.shape)]
    result = xp.empty(shape, dtype=xp.float32, device=voxels.device)
    weights = beside(voxels, matrix.T if axis == 2 else matrix)

    def fill(starts: range) -> None:
        for start in starts:
            new = slice(start, start + BLOCK)
            used = np.flatnonzero(matrix[new].any(0)).tolist() or [0]
            old = slice(used[0], used[-1] + 1)
            if axis == 0:
                result[new] = (weights[new, old] @ floats(voxels[old]).swapaxes(0, 1)).swapaxes(0, 1)
            elif axis == 1:
                result[:, new] = weights[new, old] @ floats(voxels[:, old])
            else:
                result[..., new] = floats(voxels[..., old]) @ weights[old, new]

    starts = range(0, len(matrix), BLOCK)
    if xp is library(matrix) and voxels.size >= WORTH_THREADS_VOXELS:
        side_by_side(fill, (starts[first::MOST_THREADS] for first in range(MOST_THREADS)))
    else:
        fill(starts)
    return result


def smoothed(voxels: Array, sigma_voxels: ArrayLike) -> Array:
    """By a Gaussian, with the image mirrored at its edges."""
    sigmas = np.broadcast_to(sigma_voxels, 3).tolist()
    return weighted(voxels, [_gaussian(n, s) if s else None for n, s in zip(voxels.shape, sigmas, strict=True)])


def smoothed_within(voxels: Array, inside: Array, sigma_voxels: ArrayLike) -> Array:
    """What lies outside must be zero, and has no say."""
    return smoothed(voxels, sigma_voxels) / (smoothed(inside, sigma_voxels) + 1e-4)


@lru_cache(MATRICES_IN_MEMORY)
def _gaussian(count: int, sigma: float) -> Array:
    return ndimage.gaussian_filter1d(np.eye(count, dtype=np.float32), sigma, 0, truncate=GAUSSIAN_REACH)


def local_mean(voxels: Array, sides: ArrayLike) -> Array:
    """In a window around each voxel."""
    pairs = zip(voxels.shape, np.broadcast_to(sides, 3).tolist(), strict=True)
    return weighted(voxels, [ndimage.uniform_filter1d(np.eye(n), side, 0) if side > 1 else None for n, side in pairs])


def eroded(mask: Array, sides: ArrayLike) -> Array:
    """By a window with odd sides. The image's own edge erodes nothing."""
    mask = library(mask).asarray(mask, copy=True)
    for axis, side in enumerate(np.broadcast_to(sides, 3).tolist()):
        earlier: Box = (*[slice(None)] * axis, slice(None, -1))
        later: Box = (*[slice(None)] * axis, slice(1, None))
        for _ in range(side // 2):
            both = mask[earlier] & mask[later]
            mask[earlier] = both
            mask[later] &= both
    return mask


def dilated(mask: Array, sides: ArrayLike) -> Array:
    return ~eroded(~mask, sides)
