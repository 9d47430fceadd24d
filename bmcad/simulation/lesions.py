"""Simulated lesions for testing. Their shapes and textures are, on purpose, not those that training uses."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage, special
from scipy.spatial.transform import Rotation

from bmcad.imaging.volume import Array, Grid, Volume

STEP_MM = 0.5


@dataclass(frozen=True)
class Lesion:
    centre_lps_mm: tuple[float, float, float]
    diameter_mm: float
    brightness: float = 1.9
    """As a multiple of the brain's median."""
    seed: int = 0
    """Fixes shape and texture, so that the same lesion can be drawn at another size."""

    def level_set(self) -> Volume:
        """Depth below the surface, in mm: a squarish ellipsoid with up to three buds."""
        rng, radius = np.random.default_rng(self.seed), self.diameter_mm / 2
        grid = Grid.around(np.array([self.centre_lps_mm]), STEP_MM, margin_mm=1.5 * radius + 3)
        offsets = grid.to_lps(np.indices(grid.shape).reshape(3, -1).T) - self.centre_lps_mm
        local = Rotation.random(None, rng).apply(offsets) / radius
        power = rng.uniform(1.8, 2.7)
        depth = 1 - (np.abs(local / [1, *rng.uniform(0.8, 1, 2)]) ** power).sum(1) ** (1 / power)
        for bud in rng.normal(size=(rng.integers(4), 3)):
            depth = np.maximum(depth, 0.5 - np.linalg.norm(local - 0.58 * bud / np.linalg.norm(bud), axis=1))
        return Volume((radius * depth).reshape(grid.shape).astype(np.float32), grid)

    def paint(self, image: Volume, median: float) -> None:
        """Draw it, in place, as solid and fading outwards, speckled, or a rim around a dark centre."""
        rng, level_set = np.random.default_rng([self.seed, 1]), self.level_set()
        depth, kind = level_set.voxels / (self.diameter_mm / 2), rng.integers(3)
        if kind == 0 and self.diameter_mm > 8:
            texture = 1 - rng.uniform(0.9, 1.4) * special.expit((level_set.voxels - 1.2 - self.diameter_mm / 10) / 0.5)
        elif kind == 1:
            texture = 1 + 0.2 * np.sign(ndimage.gaussian_filter(rng.normal(size=depth.shape), 2))
        else:
            texture = 0.85 + 0.35 * np.clip(depth, 0, 1)
        sigma = rng.uniform(0.45, 0.8) / STEP_MM
        inside = (depth > 0).astype(np.float32)
        values = inside * median * (1 + (self.brightness - 1) * texture).astype(np.float32)
        box = image.grid.box_around(level_set.grid.corners_lps_mm)
        part = image.crop(box)
        if part.voxels.size:
            share, added = (
                level_set.with_voxels(ndimage.gaussian_filter(v, sigma)).resample(part.grid).voxels
                for v in (inside, values)
            )
            image.voxels[box] = (part.voxels * (1 - share) + added) * (part.voxels != 0)


def places(brain: Volume, avoid: Array, count: int, rng: Generator, apart_mm: float = 28) -> Array:
    """Random centres in the tissue of a normalised 1 mm brain, clear of its surface, of `avoid` and of each other."""
    small = brain.crop((slice(None, None, 2),) * 3)
    free = ndimage.distance_transform_edt(np.pad((small.voxels > 0) & ~avoid[::2, ::2, ::2], 1))[1:-1, 1:-1, 1:-1]
    tissue = np.abs(ndimage.uniform_filter(small.voxels, 3) - 1) < 0.25
    chosen: list[Array] = []
    for point in small.grid.to_lps(rng.choice(np.argwhere((free > 4.5) & tissue), 100 * count)):
        if len(chosen) < count and all(np.linalg.norm(point - other) > apart_mm for other in chosen):
            chosen.append(point + rng.uniform(-1, 1, 3))
    return np.array(chosen)
