"""A planning CT's images as one volume. Its slices are often thinner through the target than elsewhere."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bmcad import limits
from bmcad.dicom.files import Instance
from bmcad.dicom.pixels import signal
from bmcad.dicom.stack import MIN_SLICES, by_position, frames_of, main_plane
from bmcad.errors import IncompleteError, UnsuitableError
from bmcad.imaging.volume import Grid, Volume

WIDEST_GAP_MM = 10.5
LONGEST_MM = 2500
"""From head to toe."""


def read_ct(instances: Sequence[Instance], spacing_mm: float) -> Volume:
    """In Hounsfield units, on evenly spaced slices, and no finer than is asked for."""
    placed = [frame for instance in instances for frame in frames_of(instance)]
    frames = main_plane(placed) if placed else []
    plane = frames[0].plane if frames else np.zeros(10)
    normal = np.cross(plane[:3], plane[3:6])
    frames = [place[-1] for place in by_position(frames, normal)]
    heights = np.array([frame.position @ normal for frame in frames])
    if len(frames) < MIN_SLICES or np.diff(heights).max() > WIDEST_GAP_MM:
        raise IncompleteError("slices of the CT are missing")
    if np.prod(plane[8:]) * len(frames) > limits.OBJECT_PIXELS or np.ptp(heights) > LONGEST_MM:
        raise UnsuitableError("the CT is too large")
    count = int(np.ceil(np.ptp(heights) / max(spacing_mm, np.diff(heights).min()) - 1e-3)) + 1
    steps = [(frames[-1].position - frames[0].position) / (count - 1), plane[3:6] * plane[6], plane[:3] * plane[7]]
    one_slice = Grid.build([1, *plane[8:]], np.column_stack(steps), frames[0].position)
    decoded = lru_cache(maxsize=1)(Instance.pixels)

    @lru_cache(maxsize=2)
    def reduced(index: int) -> Volume:
        frame = frames[index]
        units = signal(decoded(frame.instance)[frame.index], frame.instance.header, *frame.rescale)
        return Volume(units[None].astype(np.float32), one_slice).binned(spacing_mm)

    slices = []
    for place in np.interp(np.linspace(heights[0], heights[-1], count), heights, np.arange(len(frames))):
        below, share = int(place), np.float32(place % 1)
        slices.append(reduced(below).voxels * (1 - share) + (reduced(below + 1).voxels * share if share else 0))
    voxels = np.concatenate(slices)
    return Volume(voxels, Grid(voxels.shape, reduced(len(frames) - 1).grid.affine))
