"""The separate parts of a mask, each in a box of its own."""

from collections.abc import Iterator

import cc3d
import numpy as np
from scipy import ndimage

from bmcad.imaging.boxes import Array, Box, bounding_box, grown, placed
from bmcad.imaging.volume import Grid, Volume

LEVEL_SET_MARGIN = 2
"""The voxels kept around a lesion, so that its edge can be interpolated."""


def components(mask: Array, margin: int = 0) -> Iterator[tuple[Box, Array]]:
    """Each part's box, and its own voxels in that box. Voxels that share a corner are joined."""
    if mask.any():
        used = bounding_box(mask, margin)
        for box, own in labelled_parts(cc3d.connected_components(mask[used]), margin):
            yield placed(box, used), own


def labelled_parts(labels: Array, margin: int = 0) -> Iterator[tuple[Box, Array]]:
    """The same for parts that are already numbered from 1."""
    for label, tight in enumerate(ndimage.find_objects(labels), 1):
        box = grown(tight, margin, labels.shape)
        yield box, labels[box] == label


def level_set_of(mask: Array, grid: Grid) -> Volume:
    """Positive inside the mask, and zero halfway between its voxels and the others."""
    return Volume(mask - np.float32(0.5), grid)
