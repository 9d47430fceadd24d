"""What the pixels say about a brain: its weighting, whether contrast was given, and whether all of it is there."""

import itertools
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy import ndimage

from bmcad.imaging.boxes import Box
from bmcad.imaging.filters import eroded, local_mean
from bmcad.imaging.volume import Array, Grid, Volume, apply

BRIGHT_FLUID = 1.45
BRIGHT_CORTEX = 1.04
CLEAR_PER_MILLE = 1.5
ABSENT_PER_MILLE = 0.25
CLEAR_MIDLINE_PER_MILLE = 6.5
# Levels, in multiples of the brain's median.
TISSUE_LEVELS = (0.7, 1.45)
LEAST_BACKGROUND = 0.9
LEAST_VESSEL_LIFT = 0.3
VESSEL_DEVIATIONS = 2.8
"""How far over the tissue around it a voxel must stand to be a vessel."""
MASS_LEVEL = 1.25
# Sizes, in voxels of 2 mm.
LEAST_MASS_RADIUS = 10
MASS_GAP = 2
"""Between a bright rim and a dark core lies a thin layer that looks like tissue."""
NEIGHBOURHOOD = 11
DEPTHS = (3, 7, 13)
"""The cubes that erode the brain to its inside, to below the cortex, and to deep tissue."""
MIDLINE_HALF_WIDTH = 6
LEAST_BLOCK_VOXELS = 1000
SKULL_BASE_SHARE = 0.3
"""Of the brain's height. Below it, arteries are bright without contrast."""
SLAB_MM = 6


class Contrast(Enum):
    GIVEN = "the vessels and sinuses enhance"
    DOUBTFUL = "the vessels enhance too little to be sure of contrast"
    ABSENT = "the vessels do not enhance, so no contrast was given"
    NOT_T1 = "fluid or cortex is bright, so it is not T1-weighted"


@dataclass(frozen=True)
class Appearance:
    fluid: float
    """The brain's 82nd percentile over its median: high only where CSF is bright."""
    cortex: float
    """Cortex over deep tissue: under 1 on T1."""
    spread_per_mille: float
    """The share of bright voxels in the median of 27 blocks. A bleed or inflowing arteries light only a few blocks."""
    midline_per_mille: float
    """The same along the back half of the midline, where only veins and dura run."""

    @property
    def contrast(self) -> Contrast:
        if not _is_t1(self.fluid, self.cortex):
            return Contrast.NOT_T1
        if self.spread_per_mille >= CLEAR_PER_MILLE and self.midline_per_mille >= CLEAR_MIDLINE_PER_MILLE:
            return Contrast.GIVEN
        if self.spread_per_mille < ABSENT_PER_MILLE and self.midline_per_mille < CLEAR_MIDLINE_PER_MILLE:
            return Contrast.ABSENT
        return Contrast.DOUBTFUL


def appearance(brain: Volume) -> Appearance:
    """`brain` is normalised, at 1 mm and near upright."""
    voxels = brain.voxels[::2, ::2, ::2].copy()
    inside, below_cortex, deep = (eroded(voxels > 0, size) for size in DEPTHS)
    bright = _vessels(voxels, inside)

    def per_mille(box: Box) -> float:
        return float(1000 * bright[box].sum() / max(inside[box].sum(), 1))

    thirds = [[slice(i * n // 3, (i + 1) * n // 3) for i in range(3)] for n in voxels.shape]
    blocks = [block for block in itertools.product(*thirds) if inside[block].sum() > LEAST_BLOCK_VOXELS]
    height, length, width = voxels.shape
    middle = slice(width // 2 - MIDLINE_HALF_WIDTH, width // 2 + MIDLINE_HALF_WIDTH)
    back_of_midline = np.s_[int(SKULL_BASE_SHARE * height) :, length // 2 :, middle]

    def weighting(within: Array | bool) -> tuple[float, float]:
        brain, cortex, white = (voxels[part & within] for part in (inside, inside & ~below_cortex, deep))
        level = 1 if within is True else max(_percentile(brain, 50), 1e-3)
        return _percentile(brain, 82) / level, _percentile(cortex, 50) / max(_percentile(white, 60), 1e-3)

    fluid, cortex = weighting(True)
    if not _is_t1(fluid, cortex):
        fluid, cortex = weighting(_away_from_any_mass(voxels, inside))
    return Appearance(
        fluid=fluid,
        cortex=cortex,
        spread_per_mille=_percentile(np.array([per_mille(block) for block in blocks]), 50),
        midline_per_mille=per_mille(back_of_midline),
    )


def _is_t1(fluid: float, cortex: float) -> bool:
    return fluid <= BRIGHT_FLUID and cortex <= BRIGHT_CORTEX


def _away_from_any_mass(voxels: Array, inside: Array) -> Array | bool:
    """A very large lesion, bright or necrotic, passes for fluid. It is solid, as fluid seldom is."""
    unlike_tissue = inside & ((voxels < TISSUE_LEVELS[0]) | (voxels > MASS_LEVEL))
    depth = ndimage.distance_transform_edt(ndimage.binary_closing(unlike_tissue, iterations=MASS_GAP))
    if depth.max() < LEAST_MASS_RADIUS:
        return True
    return ndimage.distance_transform_edt(depth < LEAST_MASS_RADIUS) > LEAST_MASS_RADIUS + MASS_GAP


def _vessels(voxels: Array, inside: Array) -> Array:
    """The local deviation holds both noise and grey-white contrast; neither may pass for a vessel."""
    tissue = (inside & (voxels > TISSUE_LEVELS[0]) & (voxels < TISSUE_LEVELS[1])).astype(np.float32)
    weight, total, squares = (local_mean(tissue * voxels**power, NEIGHBOURHOOD) for power in (0, 1, 2))
    mean = total / (weight + 1e-3)
    deviation = np.sqrt(np.maximum(squares / (weight + 1e-3) - mean**2, 0))
    lift = np.maximum(VESSEL_DEVIATIONS * deviation, LEAST_VESSEL_LIFT)
    return inside & (voxels > np.maximum(mean, LEAST_BACKGROUND) + lift)


def _percentile(values: Array, percent: float) -> float:
    return float(np.percentile(values, percent)) if values.size else 0.0


def cut_share(mask: Volume, images: Grid) -> float:
    """The brain's largest cross-section at an edge of the images, as a share of its largest in that direction.

    It is near 0 where the brain is whole, and near 1 where the images stop halfway through it. A mask thins out in
    the last few millimetres before an edge, so those are looked at too.
    """
    sparse = mask.crop((slice(None, None, 2),) * 3)
    indices = apply(images.inverse @ sparse.grid.affine, np.argwhere(sparse.voxels > 0.5))
    cuts = []
    for axis, (count, step) in enumerate(zip(images.shape, images.spacing_mm, strict=True)):
        for depth_mm in (indices[:, axis] * step, (count - 1 - indices[:, axis]) * step):
            areas = np.bincount((np.maximum(depth_mm, 0) / SLAB_MM).astype(int))
            cuts.append(areas[0] / areas.max())
    return float(max(cuts))
