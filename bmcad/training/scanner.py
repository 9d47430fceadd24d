"""Other scanners' contrast, noise and slices, imitated on a 1 mm brain."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bmcad.segmentation.network import CEILING
from bmcad.training.cases import Array
from bmcad.training.fields import along_axes, blur, blur_matrix, log_uniform, slice_matrix, smooth_noise


def vary_contrast(rng: Generator, image: Array) -> Array:
    """Tissue contrast falls on spin echo, and the brightness of vessels varies with sequence and dose."""
    tissue, enhancement = log_uniform(rng, 0.55, 1.45), log_uniform(rng, 0.7, 1.8)
    varied = 1 + tissue * (np.minimum(image, 1.2) - 1) + enhancement * np.maximum(image - 1.2, 0)
    return np.maximum(varied, 0.03) * (image > 0)


@dataclass(frozen=True, eq=False)
class Acquisition:
    matrices: list[Array]
    thick: bool

    @classmethod
    def draw(cls, rng: Generator, shape: tuple[int, ...], thick: bool) -> "Acquisition":
        sigma = rng.uniform(0.3, 0.8) if rng.random() < 0.35 else 0
        matrices = [blur_matrix(n, sigma) for n in shape]
        if thick:
            axis, step = rng.choice(3, p=[0.8, 0.1, 0.1]), rng.uniform(2, 7)
            matrices[axis] = slice_matrix(shape[axis], step, step * rng.uniform(0.72, 1), rng.random())
        return cls(matrices, thick)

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
