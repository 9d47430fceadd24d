"""How far apart two outlines of one lesion lie."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage, spatial

from bmcad.imaging.measure import label_map
from bmcad.imaging.volume import Grid, Volume


def surface_distances_mm(first: Volume, others: Sequence[Volume], grid: Grid) -> tuple[float, float]:
    """The mean and the 95th percentile, both ways, between the outermost voxels of level sets on a grid."""
    corners = np.concatenate([one.grid.corners_lps_mm for one in (first, *others)])
    part = grid.crop(grid.box_around(corners))
    masks = (label_map([level_sets], part) > 0 for level_sets in ([first], others))
    one, other = (part.to_lps(np.argwhere(mask & ~ndimage.binary_erosion(mask))) for mask in masks)
    both_ways = np.concatenate([spatial.KDTree(one).query(other)[0], spatial.KDTree(other).query(one)[0]])
    return float(both_ways.mean()), float(np.percentile(both_ways, 95))
