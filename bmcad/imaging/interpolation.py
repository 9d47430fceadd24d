"""Linear interpolation at array indices. As in ITK, an image reaches half a voxel past its outermost centres."""

import itertools
from collections.abc import Sequence

import numpy as np

from bmcad.imaging.arrays import beside, floats, library
from bmcad.imaging.boxes import Array
from bmcad.imaging.filters import weighted

PARALLEL_VOXELS = 1e-3
"""How far a line of one grid may stray from a line of the other, from end to end."""
INDEX_DIGITS = 6
"""So that a sample which falls on a voxel takes nothing from its neighbour."""


def at_indices(voxels: Array, indices: Sequence[Array], outside: float) -> Array:
    """`indices` has an array for each axis."""
    xp, (_, rows, columns) = library(voxels), voxels.shape
    strides = [rows * columns, columns, 1]
    first, shares, steps, is_inside = 0, [], [], True
    for index, count, stride in zip(indices, voxels.shape, strides, strict=True):
        is_inside = is_inside & (index >= -0.5) & (index < count - 0.5)
        low = xp.floor(index).clip(0, max(count - 2, 0))
        first = first + xp.astype(low, xp.int64) * stride
        shares.append((index - low).clip(0, 1))
        steps.append((0, stride if count > 1 else 0))
    flat = floats(voxels).reshape(-1)
    values = [flat[first + sum(corner)] for corner in itertools.product(*steps)]
    for share in reversed(shares):
        values = [low + share * (high - low) for low, high in itertools.batched(values, 2, strict=True)]
    return xp.where(is_inside, values[0], outside)


def on_any_grid(voxels: Array, to_index: Array, shape: Sequence[int], outside: float) -> Array:
    """`to_index` takes an index of the new grid to one of the voxels'."""
    z, y, x = (beside(voxels, line) for line in np.indices(shape, sparse=True))
    return at_indices(voxels, [a * z + b * y + c * x + d for a, b, c, d in to_index[:3].tolist()], outside)


def on_parallel_grid(voxels: Array, to_index: Array, shape: Sequence[int], outside: float) -> Array | None:
    """The same, an axis at a time. None unless each axis of the new grid runs along one of the voxels'."""
    runs_along = np.abs(to_index[:3, :3] * shape) > PARALLEL_VOXELS
    new_axes = runs_along.argmax(1).tolist()
    if runs_along.sum() != 3 or sorted(new_axes) != [0, 1, 2]:
        return None
    box: list[slice] = []
    matrices: list[Array | None] = []
    for axis, (new_axis, count) in enumerate(zip(new_axes, voxels.shape, strict=True)):
        index = (to_index[axis, new_axis] * np.arange(shape[new_axis]) + to_index[axis, 3]).round(INDEX_DIGITS)
        is_inside, index = (index >= -0.5) & (index < count - 0.5), index.clip(0, count - 1)
        used = np.arange(int(index.min()), int(np.ceil(index.max())) + 1)
        box.append(slice(int(used[0]), int(used[-1]) + 1))
        is_a_crop = is_inside.all() and np.array_equal(index, used)
        matrices.append(None if is_a_crop else np.maximum(1 - np.abs(index[:, None] - used), 0) * is_inside[:, None])
    result = weighted(voxels[tuple(box)], matrices)
    for axis, matrix in enumerate(matrices):
        if outside and matrix is not None:
            result.swapaxes(0, axis)[np.flatnonzero(~matrix.any(1))] = outside
    # Flattening puts the voxels in their new order in memory.
    return library(result).permute_dims(result, tuple(np.argsort(new_axes).tolist())).reshape(-1).reshape(tuple(shape))
