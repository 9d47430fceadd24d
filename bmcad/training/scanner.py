"""Other scanners' contrast, noise and slices, imitated on a 1 mm brain."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bmcad.imaging.boxes import Array
from bmcad.segmentation.networks.detector import CEILING
from bmcad.training.primitives import along_axes, blur, blur_matrix, log_uniform, slice_matrix, smooth_noise

TISSUE_GAINS = (0.5, 1.45)
ENHANCEMENT_GAINS = (0.45, 1.7)
"""The low end stands for a weak dose, or a treated lesion."""
ENHANCEMENT_STARTS = (1.1, 1.25)
"""In multiples of the brain's median."""
COARSE_SPACINGS_MM = ((1.5, 1.0, 1.0), (3.0, 1.7, 1.7))
"""The finest and coarsest voxels of a quick 3D scan, which break vessels into beads."""


def vary_contrast(rng: Generator, image: Array) -> Array:
    """Tissue contrast falls on spin echo, and the brightness of vessels varies with sequence and dose."""
    tissue, enhancement = log_uniform(rng, *TISSUE_GAINS), log_uniform(rng, *ENHANCEMENT_GAINS)
    knee = rng.uniform(*ENHANCEMENT_STARTS)
    varied = 1 + tissue * (np.minimum(image, knee) - 1) + enhancement * np.maximum(image - knee, 0)
    return np.maximum(varied, 0.03) * (image > 0)


@dataclass(frozen=True, eq=False)
class Acquisition:
    matrices: list[Array]
    thick: bool

    @classmethod
    def draw(cls, rng: Generator, shape: tuple[int, ...], thick: bool) -> Acquisition:
        sigma = rng.uniform(0.3, 0.8) if rng.random() < 0.35 else 0
        matrices = [blur_matrix(n, sigma) for n in shape]
        if thick:
            axis, step = rng.choice(3, p=[0.8, 0.1, 0.1]), rng.uniform(2, 7)
            matrices[axis] = slice_matrix(shape[axis], step, step * rng.uniform(0.72, 1), rng.random())
        return cls(matrices, thick)

    @classmethod
    def of(cls, rng: Generator, shape: tuple[int, ...], spacing_mm: Array) -> Acquisition:
        """What coarse voxels do to a scan."""
        matrices = [
            slice_matrix(n, step, step * rng.uniform(0.5, 1), rng.random()) if step > 1.1 else blur_matrix(n, 0)
            for n, step in zip(shape, spacing_mm.tolist(), strict=True)
        ]
        return cls(matrices, thick=False)

    def sample(self, voxels: Array) -> Array:
        return along_axes(voxels, self.matrices)

    def scan(self, rng: Generator, image: Array) -> Array:
        """A real brain is masked after it is scanned, so the zeros outside must not darken its edge."""
        inside = image > 0
        if rng.random() < 0.4:
            image = image + inside * rng.uniform(0.3, 1.3) * (image - blur(image, 0.9) / (blur(inside, 0.9) + 1e-4))
        noise = log_uniform(rng, 0.005, 0.12 if self.thick else 0.06) * rng.standard_normal(image.shape, np.float32)
        weight = self.sample(inside)
        scanned = self.sample(image + noise * inside) / np.maximum(weight, 1e-3)
        scanned *= rng.uniform(0.9, 1.1) * np.exp(rng.uniform(0, 0.09) * smooth_noise(rng, image.shape, 45))
        return np.clip(scanned, 1e-3, CEILING) * (weight > 0.5)
