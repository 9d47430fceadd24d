"""How another series of the same exam shows a lesion of the post-contrast T1. Both lie on one grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bmcad.imaging.volume import Volume

SHELL_VOXELS = (1, 4)
"""The tissue around a lesion lies between these distances from it."""
LEAST_LIFT = 0.15
"""Over the tissue around it, as a share of that tissue's level."""
CLEAR_LIFT = 0.3
LACKING_SHARE = 0.35
SHIFTS = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]).astype(int)
"""The alignment may be a voxel off."""


@dataclass(frozen=True)
class Likeness:
    contrast_ratio: float
    """The other series' contrast with the surrounding tissue, over the post-contrast T1's."""
    lacking: float
    """The share of the lesion that is clearly bright after contrast, and not in the other series."""


def likeness(level_set: Volume, post: Volume, other: Volume, brain: Volume) -> Likeness | None:
    """`brain` is true where both series show brain. None where they cannot be compared there."""
    box = post.grid.box_around(level_set.grid.corners_lps_mm, SHELL_VOXELS[1])
    if not brain.voxels[box].any():
        return None
    lesion = level_set.resample(post.grid.crop(box), outside=-1).voxels > 0
    distance = ndimage.distance_transform_edt(~lesion)
    shell = (distance > SHELL_VOXELS[0]) & (distance <= SHELL_VOXELS[1]) & brain.voxels[box]
    if not (lesion.any() and shell.any()) or not other.voxels[box][lesion].all():
        return None
    ours, theirs = (one.voxels[box] / max(np.median(one.voxels[box][shell]), 1) - 1 for one in (post, other))
    bright = lesion & (ours >= np.median(ours[lesion]))
    if (lift := ours[bright].mean()) < LEAST_LIFT:
        return None
    their_lift = max(np.roll(theirs, shift, (0, 1, 2))[bright].mean() for shift in SHIFTS)
    lacking = (ours > CLEAR_LIFT) & (ndimage.maximum_filter(theirs, 3) < LACKING_SHARE * ours)
    return Likeness(round(float(their_lift / lift), 2), round(float(lacking[lesion].mean()), 2))
