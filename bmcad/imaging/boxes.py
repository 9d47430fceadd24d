"""Boxes of array indices, one slice an axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Box = tuple[slice, ...]


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, n) for n in shape)


def sides(box: Box) -> list[int]:
    return [part.stop - part.start for part in box]


def bounding_box(mask: Array, margin: int = 0) -> Box:
    """The box that holds a mask that is not empty."""
    from_above = mask.any(axis=0)
    used = [np.flatnonzero(line) for line in (mask.any(axis=(1, 2)), from_above.any(axis=1), from_above.any(axis=0))]
    return grown(tuple(slice(int(u[0]), int(u[-1]) + 1) for u in used), margin, mask.shape)


def row_ends(mask: Array) -> Array:
    """The indices of each row's first and last voxel. They reach as far as the whole mask does, in any direction."""
    slices, rows = np.nonzero(mask.any(axis=2))
    lines = mask[slices, rows]
    ends = (lines.argmax(axis=1), mask.shape[2] - 1 - lines[:, ::-1].argmax(axis=1))
    return np.concatenate([np.column_stack([slices, rows, columns]) for columns in ends])


def grown(box: Box, margin: int, shape: Sequence[int]) -> Box:
    """With a margin on every side, as far as an array of that shape reaches."""
    return tuple(slice(max(s.start - margin, 0), min(s.stop + margin, n)) for s, n in zip(box, shape, strict=True))


def within(inner: Box, outer: Box) -> Box:
    """The inner box, counted from the outer one's corner."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def placed(inner: Box, outer: Box) -> Box:
    """The reverse of `within`."""
    return tuple(slice(a.start + b.start, a.stop + b.start) for a, b in zip(inner, outer, strict=True))


def padded_crop(voxels: Array, box: Box) -> Array:
    """A copy of a box that may reach past the array, where it is zero."""
    crop, inside = np.zeros(sides(box), voxels.dtype), grown(box, 0, voxels.shape)
    crop[within(inside, box)] = voxels[inside]
    return crop


def shared(one: Box, other: Box) -> Box:
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True))
