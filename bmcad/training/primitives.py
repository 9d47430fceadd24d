"""Blurs, thick slices and random fields, each as one small matrix product an axis."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from bmcad.imaging.boxes import Array


def along_axes(voxels: Array, matrices: Sequence[Array]) -> Array:
    """In torch, since numpy's BLAS would start a thread for each core in every process that draws patches."""
    first, second, third = map(torch.from_numpy, matrices)
    result = second @ (torch.from_numpy(voxels.astype(np.float32, copy=False)) @ third.T)
    return (first @ result.flatten(1)).reshape(-1, *result.shape[1:]).numpy()


def _rows_sum_to_one(matrix: Array) -> Array:
    # Denormal weights would slow every later product many times over.
    matrix = np.where(matrix < 1e-6, 0, matrix)
    return (matrix / matrix.sum(1, keepdims=True)).astype(np.float32)


@lru_cache(maxsize=256)
def blur_matrix(size: int, sigma: float) -> Array:
    offsets = np.arange(size)[:, None] - np.arange(size)
    return _rows_sum_to_one(np.exp(-0.5 * (offsets / max(sigma, 0.1)) ** 2))


def blur(voxels: Array, sigma: float) -> Array:
    return along_axes(voxels, [blur_matrix(n, sigma) for n in voxels.shape])


def slice_matrix(size: int, step: float, thickness: float, phase: float) -> Array:
    """Acquire slabs of a thickness at every step, then interpolate them back to 1 mm."""
    voxels = np.arange(size)
    centres = np.clip(np.arange(-phase * step, size + step, step), -0.4, size - 0.6)
    distance = np.abs(centres[:, None] - voxels)
    acquire = _rows_sum_to_one(np.clip(thickness / 2 + 0.5 - distance, 0, 1))
    return _rows_sum_to_one(np.clip(1 - distance.T / step, 0, None)) @ acquire


@lru_cache(maxsize=4096)
def _smoother(size: int, scale: float) -> Array:
    knots = np.arange(-scale, size + scale, scale)
    weights = _rows_sum_to_one(np.exp(-(((np.arange(size)[:, None] - knots) / scale) ** 2)))
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def smooth_noise(rng: Generator, shape: Sequence[int], scale_mm: float | Sequence[float]) -> Array:
    """A random field of unit variance whose features are about `scale_mm` across."""
    scales = np.broadcast_to(scale_mm, 3)
    matrices = [_smoother(n, max(round(2 * float(s)) / 2, 1)) for n, s in zip(shape, scales, strict=True)]
    return along_axes(rng.standard_normal([m.shape[1] for m in matrices], dtype=np.float32), matrices)


def ramp(values: Array, width: float) -> Array:
    """A soft step from 0 to 1 as values pass zero."""
    return np.clip(0.5 + values / width, 0, 1).astype(np.float32, copy=False)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def rotation(rng: Generator, spread_radians: float = 10) -> Array:
    return Rotation.from_rotvec(rng.normal(0, spread_radians, 3)).as_matrix().astype(np.float32)


def spin(rng: Generator) -> Array:
    """Any turn about the first axis, which half the time is reversed too."""
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[rng.choice([-1, 1]), 0, 0], [0, cos, -sin], [0, sin, cos]])
