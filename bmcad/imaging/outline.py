"""Outline the bright spot that a reader points at, at half its height above the brain around it."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from bmcad.errors import BmcadError
from bmcad.imaging.boxes import bounding_box
from bmcad.imaging.volume import Volume

REACH_MM = 24
AIM_MM = 2.5
MIN_CONTRAST = 0.15


def outline_at(brain: Volume, point_lps_mm: ArrayLike) -> Volume:
    """A level set that is positive inside the spot. `brain` is normalised, at 1 mm."""
    part = brain.crop(brain.grid.box_around(np.array([point_lps_mm]), REACH_MM))
    offsets = part.grid.to_lps(np.moveaxis(np.indices(part.grid.shape), 0, -1)) - point_lps_mm
    aimed = (np.linalg.norm(offsets, axis=-1) <= AIM_MM) & (part.voxels > 0)
    if not aimed.any():
        raise BmcadError("that point is not in the brain")
    smooth = ndimage.gaussian_filter(part.voxels, 0.5)
    peak = np.unravel_index(np.where(aimed, smooth, 0).argmax(), smooth.shape)
    tissue = np.median(part.voxels[part.voxels > 0])
    if smooth[peak] < tissue + MIN_CONTRAST:
        raise BmcadError("nothing enhances at that point; click on the lesion's brightest part")
    level_set = smooth - (smooth[peak] + tissue) / 2
    # An opening cuts the thin vessels that touch a lesion, unless the spot is itself that thin.
    solid = ndimage.binary_fill_holes(level_set > 0)
    opened = ndimage.binary_dilation(ndimage.binary_opening(solid), mask=solid)
    regions = ndimage.label(opened if opened[peak] else solid)[0]
    inside = regions == regions[peak]
    box = bounding_box(inside, margin=2)
    if max(one.stop - one.start for one in box) > 2 * REACH_MM:
        raise BmcadError("that spot has no edge nearby, as a vessel has none; outline it in a viewer instead")
    return part.with_voxels(np.where(inside, np.abs(level_set), -np.abs(level_set)).astype(np.float32)).crop(box)
