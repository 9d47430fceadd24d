"""From a head and its brain mask to what a network sees."""

import numpy as np

from bmcad.errors import UnsuitableError
from bmcad.imaging.arrays import on_host
from bmcad.imaging.boxes import bounding_box, row_ends
from bmcad.imaging.volume import Grid, Volume
from bmcad.segmentation.networks.detector import CEILING

SPACING_MM = 1.0
FLOOR = 1e-3


def working_grid(source: Grid, mask: Volume) -> Grid:
    """A 1 mm grid around the brain. It keeps the slices' tilt, which follows the anatomy and spares a smear."""
    whole = Grid.around(source.corners_lps_mm, SPACING_MM, source.nearest_upright_axes())
    sparse = mask.crop(bounding_box(mask.voxels > 0.5)).crop((slice(None, None, 2),) * 3)
    return whole.crop(whole.box_around(sparse.grid.to_lps(row_ends(sparse.voxels > 0.5)), margin_mm=6))


def normalise(box: Volume, mask: Volume) -> Volume:
    """The brain as multiples of its median. A voxel is zero exactly where it is not brain."""
    voxels, inside = box.voxels, mask.resample(box.grid).voxels > 0.5
    sample = on_host(voxels[::2, ::2, ::2][inside[::2, ::2, ::2]])
    median = np.median(sample) if sample.size else 0
    if not median > 0:
        raise UnsuitableError("the brain has no signal")
    return box.with_voxels((voxels / float(median)).clip(FLOOR, CEILING) * inside)
