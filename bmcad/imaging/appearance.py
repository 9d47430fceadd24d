"""What the pixels say about a brain: its weighting, whether contrast was given, and whether all of it is there."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy import ndimage

from bmcad.imaging.volume import Array, Grid, Volume

BRIGHT_FLUID = 1.45
BRIGHT_CORTEX = 1.04
CLEAR_PER_MILLE = 1.5
ABSENT_PER_MILLE = 0.25
CLEAR_MIDLINE_PER_MILLE = 6.5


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
        if self.fluid > BRIGHT_FLUID or self.cortex > BRIGHT_CORTEX:
            return Contrast.NOT_T1
        if self.spread_per_mille >= CLEAR_PER_MILLE and self.midline_per_mille >= CLEAR_MIDLINE_PER_MILLE:
            return Contrast.GIVEN
        if self.spread_per_mille < ABSENT_PER_MILLE and self.midline_per_mille < CLEAR_MIDLINE_PER_MILLE:
            return Contrast.ABSENT
        return Contrast.DOUBTFUL


def appearance(brain: Volume) -> Appearance:
    """`brain` is normalised, at 1 mm and near upright."""
    voxels = brain.voxels[::2, ::2, ::2]
    inside, below_surface, deep = (ndimage.minimum_filter(voxels > 0, size) for size in (3, 7, 13))
    tissue = (inside & (voxels > 0.7) & (voxels < 1.45)).astype(np.float32)
    weight, total, squares = (ndimage.uniform_filter(tissue * voxels**power, 11) for power in (0, 1, 2))
    mean = total / (weight + 1e-3)
    # The local spread holds both noise and grey-white contrast; neither may pass for a vessel.
    spread = np.sqrt(np.maximum(squares / (weight + 1e-3) - mean**2, 0))
    bright = inside & (voxels > np.maximum(mean, 0.9) + np.maximum(2.8 * spread, 0.3))

    def per_mille(box: tuple[slice, ...]) -> float:
        return float(1000 * bright[box].sum() / max(inside[box].sum(), 1))

    z, y, x = voxels.shape
    thirds = [[slice(i * n // 3, (i + 1) * n // 3) for i in range(3)] for n in (z, y, x)]
    blocks = [(a, b, c) for a in thirds[0] for b in thirds[1] for c in thirds[2] if inside[a, b, c].sum() > 1000]
    return Appearance(
        fluid=_percentile(voxels[inside], 82),
        cortex=_percentile(voxels[inside & ~below_surface], 50) / max(_percentile(voxels[deep], 60), 1e-3),
        spread_per_mille=_percentile(np.array([per_mille(block) for block in blocks]), 50),
        midline_per_mille=per_mille(np.s_[int(0.3 * z) :, y // 2 :, x // 2 - 6 : x // 2 + 6]),
    )


def _percentile(values: Array, percent: float) -> float:
    return float(np.percentile(values, percent)) if values.size else 0.0


def cut_share(mask: Volume, images: Grid) -> float:
    """The brain's largest cross-section at an edge of the images, as a share of its largest in that direction.

    It is near 0 where the brain is whole, and near 1 where the images stop halfway through it. A mask thins out in
    the last few millimetres before an edge, so those are looked at too.
    """
    sparse = mask.crop((slice(None, None, 2),) * 3)
    indices = images.to_index(sparse.grid.to_lps(np.argwhere(sparse.voxels > 0.5)))
    shares = []
    for axis, (count, step) in enumerate(zip(images.shape, images.spacing_mm, strict=True)):
        for depth_mm in (indices[:, axis] * step, (count - 1 - indices[:, axis]) * step):
            areas = np.bincount((np.maximum(depth_mm, 0) / 6).astype(int))
            shares.append(areas[0] / areas.max())
    return float(max(shares))
