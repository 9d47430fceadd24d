"""Single planes of a volume, quickly enough to scroll through."""

import numpy as np
from scipy import ndimage

from bmcad.imaging.volume import Array, Grid, Volume

DIGITS = 5
"""Of an index. Rounding to them keeps a grid's own outermost voxels inside it."""


def plane_of(volume: Volume, grid: Grid, axis: int, index: int) -> Array:
    """One plane of a grid, sampled linearly and in the volume's type. Unlike `resample`, it copies no voxels."""
    view = grid.crop(tuple(slice(index, index + 1) if one == axis else slice(None) for one in range(3)))
    to_index = (np.linalg.inv(volume.grid.affine) @ view.affine).round(DIGITS)
    return ndimage.affine_transform(volume.voxels, to_index, output_shape=view.shape, order=1).squeeze(axis)
