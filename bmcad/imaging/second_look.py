"""Was it there before? Asked of the pixels, since a network may overlook in one exam what it marks in the next."""

import numpy as np
from scipy import ndimage

from bmcad.imaging.same_place import SHIFTS
from bmcad.imaging.volume import Array, Volume

SURROUNDINGS_VOXELS = 2


def contrast_ratio(level_set: Volume, current: Volume, prior: Volume, to_prior: Array) -> float:
    """How much of a lesion's contrast with its surroundings the prior already has there: 1 is all, 0 is none."""
    part = current.crop(current.grid.box_around(level_set.grid.corners_lps_mm, SURROUNDINGS_VOXELS))
    region = ndimage.binary_dilation(
        level_set.resample(part.grid, outside=-1).voxels > 0, iterations=SURROUNDINGS_VOXELS
    )
    if not region.any():
        return 0.0
    now = part.voxels[region] - part.voxels[region].mean()
    # With a voxel to spare on each side, every shift is a crop.
    before = prior.resample(part.grid.padded(1).moved(to_prior)).voxels
    indices = np.argwhere(region) + 1
    slopes = [before[tuple((indices + shift).T)] @ now / (now @ now + 1e-9) for shift in SHIFTS]
    return round(float(np.clip(max(slopes), 0, 1)), 3)
