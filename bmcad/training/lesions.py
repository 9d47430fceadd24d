"""Simulated metastases, painted into patches of real brain."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from bmcad.imaging.boxes import Array, Box
from bmcad.training.primitives import blur, log_uniform, ramp, rotation, smooth_noise

DIAMETERS_MM = ((2.5, 5.5), (5.5, 17), (15, 30))
DIAMETER_ODDS = (0.55, 0.38, 0.07)
PASTED_FROM_MM = 6
PASTED_SHARE = 0.3
"""Of lesions that large, the share that are real ones, turned and scaled."""


def blob(
    rng: Generator, shape: Sequence[int], centre: Array, diameter: float, flattened: Array | None = None
) -> tuple[Box, Array]:
    """A lumpy ellipsoid: the box it lies in, and there the depth below its surface in mm.

    `flattened` is a vector along which it is pressed flat; one of length 1 halves its thickness.
    """
    radius = diameter / 2
    reach = int(1.6 * radius) + 7
    box = tuple(slice(max(int(c) - reach, 0), min(int(c) + reach + 1, n)) for c, n in zip(centre, shape, strict=True))
    z, y, x = (np.arange(s.start, s.stop, dtype=np.float32) - np.float32(c) for s, c in zip(box, centre, strict=True))
    stretch = np.exp(rng.uniform(-0.22, 0.22, 3)).astype(np.float32)
    rows = rotation(rng) / stretch[:, None]
    if flattened is not None:
        rows = rows @ (np.eye(3) + np.outer(flattened, flattened)).astype(np.float32)
    distance = np.sqrt(sum((a * z[:, None, None] + b * y[:, None] + c * x) ** 2 for a, b, c in rows))
    lumps = smooth_noise(rng, distance.shape, max(radius * rng.uniform(0.6, 1.2), 2))
    return box, radius * (1 + rng.uniform(0.02, 0.17) * np.clip(lumps, -2, 2)) - distance


def _texture(rng: Generator, depth: Array, diameter: float, level: float) -> Array:
    """Solid, ring, patchy, or a bright nodule in a faint mass or cyst."""
    shape, kind = depth.shape, rng.random()
    grain = smooth_noise(rng, shape, rng.uniform(1.5, 2 + diameter / 4))
    bright = 1 + (level - 1) * np.clip(1 + rng.uniform(0.03, 0.35) * grain, 0.25, 1.7)
    if diameter < 5.5 or kind < 0.26:
        return bright
    dark = rng.uniform(0.45, 1.1) + 0.05 * grain
    uneven = smooth_noise(rng, shape, diameter / 2.5)
    wall = rng.uniform(1.0, 1.3 + diameter / 8) * np.exp(rng.uniform(0.1, 0.5) * uneven)
    hollow = ramp(depth - wall, rng.uniform(1, 2.5))
    if kind > 0.88:
        hollow = ramp(uneven - 0.2, 1.2) * ramp(depth - 1, 1.5)
    elif kind > 0.46 and diameter > 7:
        radius = max(rng.uniform(0.2, 0.4) * diameter, 2.2)
        centre = np.unravel_index(depth.argmax(), shape) + rotation(rng)[0] * rng.uniform(0.4, 1.2) * (
            diameter / 2 - radius
        )
        z, y, x = np.indices(shape, dtype=np.float32) - centre.astype(np.float32)[:, None, None, None]
        nodule = ramp(radius + 0.5 * uneven - np.sqrt(z**2 + y**2 + x**2), rng.uniform(1.5, 3.5))
        bright = 1 + (bright - 1) * max(0.55 / (level - 1), 1)
        faint = rng.uniform(1.04, 1.13 + 0.2 * (level - 1)) + 0.04 * grain
        dark = faint - rng.uniform(0, 0.4)
        bright, hollow = faint + (bright - faint) * nodule, hollow * (1 - nodule)
    return np.asarray(bright + (dark - bright) * hollow, dtype=np.float32)


def _shrunk(rng: Generator, tumour: Array, shape: Sequence[int], centre: Array, diameter: float) -> Array:
    """A real tumour's (image, mask) cube, turned and scaled into a box of the given shape."""
    offsets = np.moveaxis(np.indices(shape, dtype=np.float32), 0, -1) - centre.astype(np.float32)
    grid = torch.from_numpy(offsets @ (rotation(rng) / np.float32(0.62 * diameter)))
    return functional.grid_sample(torch.from_numpy(tumour)[None], grid[None], align_corners=False)[0].numpy()


def draw_diameter(rng: Generator) -> float:
    return log_uniform(rng, *DIAMETERS_MM[rng.choice(len(DIAMETERS_MM), p=DIAMETER_ODDS)])


def paint_lesion(
    rng: Generator,
    image: Array,
    centre: Array,
    diameter: float,
    tumours: Sequence[Array] = (),
    flattened: Array | None = None,
    least_lift: float = 0.3,
) -> Array:
    """Paint one lesion, with any oedema, into the image; return the share of each voxel that it fills."""
    box, depth = blob(rng, image.shape, centre, diameter, flattened)
    level = 1 + log_uniform(rng, least_lift, 1.6)
    if tumours and diameter > PASTED_FROM_MM and rng.random() < PASTED_SHARE:
        local = centre - [s.start for s in box]
        values, filled = _shrunk(rng, tumours[int(rng.integers(len(tumours)))], depth.shape, local, diameter)
        values = np.where(values > 1, 1 + (values - 1) * rng.uniform(0.7, 1.5), values)
        alpha = np.clip(2 * blur(filled, 0.7), 0, 1)
    else:
        edge = rng.uniform(1, min(1.4 + diameter / 4, 3.2))
        values, alpha = _texture(rng, depth, diameter, level), ramp(depth, edge)
        alpha = blur(alpha, round(rng.uniform(0, 0.75), 1))
        filled = ramp(depth, 1)
    region = image[box]
    if rng.random() < min(0.05 + diameter / 22, 0.7):
        reach = rng.uniform(2, 2 + diameter / 3) * (1 + 0.5 * smooth_noise(rng, depth.shape, 6))
        oedema = rng.uniform(0.68, 0.95)
        region -= ramp(depth + reach, 4) * np.clip(region - oedema, 0, 0.3) * (region < 1.35)
    brain = region > 0
    noise = max(rng.uniform(-0.02, 0.06), 0) * smooth_noise(rng, depth.shape, 1)
    region += alpha * brain * (np.maximum(values + noise, 0.1) - region)
    share = np.zeros_like(image)
    share[box] = filled * brain
    return share
