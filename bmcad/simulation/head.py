"""A generated head on post-contrast T1, and a scanner to image it or any other volume."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bmcad.imaging.registration import rigid
from bmcad.imaging.volume import UPRIGHT, Array, Grid, Volume
from bmcad.simulation.lesions import Lesion

SHAPE = (168, 208, 176)
TISSUE = 400.0


def _waves(rng: Generator, wavelength_mm: float) -> Array:
    """Noise of about one wavelength, whose zero crossings wind as sulci do."""
    coarse = rng.standard_normal([n // 2 for n in SHAPE], dtype=np.float32)
    band = ndimage.gaussian_filter(coarse, wavelength_mm / 12) - ndimage.gaussian_filter(coarse, wavelength_mm / 8)
    for axis in range(3):
        band = ndimage.uniform_filter1d(band.repeat(2, axis), 3, axis)
    return band / band.std()


def generate_head(seed: int, contrast: bool = True, skull: bool = True) -> Volume:
    """A 1 mm head centred on the origin. Each seed is another person."""
    rng = np.random.default_rng(seed)
    grid = Grid.build(SHAPE, UPRIGHT, -(np.array(SHAPE[::-1]) - 1) / 2)
    z, y, x = np.meshgrid(*(np.arange(n, dtype=np.float32) - (n - 1) / 2 for n in SHAPE), indexing="ij", sparse=True)
    side = np.abs(x) * np.float32(rng.uniform(0.97, 1.04))

    def depth(centre: Sequence[float], radii: Sequence[float], across: Array = side) -> Array:
        terms = (((axis - c) / r) ** 2 for axis, c, r in zip((across, y, z), centre, radii, strict=True))
        return np.asarray((1 - np.sqrt(sum(terms))) * min(radii))

    def step(values: Array, width: float = 1.2) -> Array:
        return np.clip(0.5 + values / width, 0, 1)

    cerebrum = np.maximum(depth((0, 0, 14), (66, 84, 54), side * (1 - y / 900)), depth((38, -4, -16), (26, 46, 26)))
    brain = np.maximum.reduce([cerebrum, depth((16, 42, -38), (34, 30, 24)), depth((0, 8, -42), (13, 13, 30))])
    folds, crossing = _waves(rng, 26), _waves(rng, 30)
    sulci = np.minimum(2.7 * np.abs(folds) + np.maximum(brain - 13 - 4 * crossing, 0) * 0.4, brain - 0.6)
    sulci = np.minimum(sulci, side + np.maximum(depth((0, -2, 2), (200, 40, 30)), 0) * 2)
    ventricles = (
        1 - np.sqrt(((side - 7 - (y / 11) ** 2) / 5) ** 2 + (y / 36) ** 2 + ((z - 14 + (y / 12) ** 2) / 8) ** 2)
    ) * 5

    voxels = (
        0.45
        + 0.42 * step(sulci - 0.7)
        + 0.22 * step(sulci - 2.6, 2)
        - 0.12 * step(depth((20, -6, -2), (10, 20, 11)), 4)
    )
    voxels += step(ventricles) * (0.38 - voxels)
    # Veins arch over the brain at an even calibre: a stub or a knot of vessel would be a small lesion in all but name.
    winding = y + 3 * np.sin(x / 9 + rng.uniform(0, 6)) + 3 * np.sin(z / 11 + rng.uniform(0, 6))
    off_vein = np.hypot(np.abs(np.clip(np.rint(winding / 24), -2, 2) * 24 - winding), cerebrum - 6)
    voxels += step(2.4 - off_vein) * (0.45 - voxels)
    sinus = step(3.2 - np.hypot(side, brain - 2)) * step(z + 22, 6) * step(y + 60, 20)
    voxels += np.maximum(step(1.1 - off_vein), sinus) * ((2.4 if contrast else 0.6) - voxels)
    if skull:
        vault = np.maximum(brain, depth((0, 4, -6), (64, 80, 60)))
        outer = 0.14 + 1.5 * step(-vault - 7.5) + 0.4 * step(1 - np.abs(vault + 4)) + 0.3 * step(brain + 1)
        voxels = np.where(brain > 0, voxels, outer * step(vault + 12.5))
    return Volume((TISSUE * np.maximum(voxels, 0.01) * (skull or brain > 0)).astype(np.float32), grid)


def motion(rng: Generator, degrees: float = 6, shift_mm: float = 8) -> Array:
    """A random rigid move of a head, by exactly that angle."""
    axis = Rotation.random(None, rng).apply([0, 0, 1])
    return rigid(np.radians(degrees) * axis, rng.uniform(-shift_mm, shift_mm, 3), np.zeros(3))


def scan(
    head: Volume,
    lesions: Sequence[Lesion] = (),
    *,
    move: Array | None = None,
    axes: Array = UPRIGHT,
    spacing_mm: Sequence[float] = (1, 1, 1),
    median: float = TISSUE,
    noise: float = 0.025,
    seed: int = 0,
) -> Volume:
    """Image a 1 mm head, with lesions in it, after it has moved. Where the head is zero, so is the image."""
    subject = head.with_voxels(head.voxels.astype(np.float32))
    for lesion in lesions:
        lesion.paint(subject, median)
    subject = subject if move is None else subject.moved(move)
    tissue = subject.crop((slice(None, None, 3),) * 3)
    points = tissue.grid.to_lps(np.argwhere(tissue.voxels > 0.1 * median))
    grid = Grid.around(points, spacing_mm, axes, margin_mm=6)
    grid = Grid((grid.shape[0], *(-(-n // 8) * 8 for n in grid.shape[1:])), grid.affine)
    count = max(round(spacing_mm[0]), 1)
    voxels, weight = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, np.float32)
    for offset in (np.arange(count) + 0.5) / count - 0.5:
        slab = Grid.build(grid.shape, grid.affine[:3, :3], grid.to_lps([offset, 0, 0]))
        voxels += subject.resample(slab).voxels / count
        weight += subject.with_voxels(subject.voxels > 0).resample(slab).voxels / count
    voxels = voxels / np.maximum(weight, 0.5) + noise * median * np.random.default_rng(seed).standard_normal(
        grid.shape, np.float32
    )
    return Volume((np.maximum(np.abs(voxels), 1) * (weight > 0.5)).astype(np.uint16), grid)
