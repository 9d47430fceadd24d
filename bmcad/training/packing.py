"""From a labelled scan to a training case."""

import cc3d
import numpy as np
from scipy import ndimage

from bmcad.imaging.volume import Volume
from bmcad.training.cases import LESION, UNSURE, Case

SPECK_VOXELS = 10


def pack(brain: Volume, labels: Volume) -> Case:
    """`labels` holds LESION and UNSURE on any grid. Specks too small to be a lesion become UNSURE."""
    lesion, unsure = (
        labels.with_voxels(labels.voxels == value).resample(brain.grid).voxels > 0.5 for value in (LESION, UNSURE)
    )
    kept = cc3d.dust(lesion, SPECK_VOXELS)
    inside = np.pad(brain.voxels > 0, 1)
    depth = np.where(inside, ndimage.distance_transform_edt(inside), -ndimage.distance_transform_edt(~inside))
    return Case(
        brain.voxels.astype(np.float16),
        np.where(kept, LESION, (lesion | unsure) * UNSURE).astype(np.uint8),
        np.clip(np.rint(depth[1:-1, 1:-1, 1:-1]), -20, 30).astype(np.int8),
    )
