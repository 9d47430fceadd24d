"""Was it there before? Asked of the pixels, since a network may overlook in one exam what it marks in the next."""

import numpy as np
from scipy import ndimage

from bmcad.imaging.volume import Array, Grid, Volume

SURROUNDINGS_VOXELS = 2
SHIFTS = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])


def contrast_ratio(level_set: Volume, current: Volume, prior: Volume, to_prior: Array) -> float:
    """How much of a lesion's contrast with its surroundings the prior already has there: 1 is all, 0 is none."""
    part = current.crop(current.grid.box_around(level_set.grid.corners_lps_mm, SURROUNDINGS_VOXELS))
    region = ndimage.binary_dilation(
        level_set.resample(part.grid, outside=-1).voxels > 0, iterations=SURROUNDINGS_VOXELS
    )
    before = prior.crop(prior.grid.box_around(part.grid.moved(to_prior).corners_lps_mm, 3))
    if not region.any() or not before.voxels.size:
        return 0.0
    now = part.voxels[region] - part.voxels[region].mean()
    shifted = (Grid.build(part.grid.shape, part.grid.affine[:3, :3], part.grid.to_lps(shift)) for shift in SHIFTS)
    slopes = [before.resample(grid.moved(to_prior)).voxels[region] @ now / (now @ now + 1e-9) for grid in shifted]
    return round(float(np.clip(max(slopes), 0, 1)), 3)
