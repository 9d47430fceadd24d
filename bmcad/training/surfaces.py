"""Simulated lesions that lie against something: the dura, the falx, a sinus or a ventricle's wall."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from bmcad.imaging.boxes import Array
from bmcad.training.lesions import paint_lesion
from bmcad.training.primitives import blur, log_uniform, ramp

DIAMETERS_MM = (5, 24)
"""A smaller one cannot be told from a vein in cross-section."""
LEAST_LIFT = 0.5
BRIGHT_FROM = 1.45
FLUID_BELOW = 0.55
DEEP_FROM_MM = 6
WALL_ODDS = {"dura": 0.5, "bright": 0.35, "fluid": 0.15}
EDGE_VOXELS = 6
TAIL_SHARE = 0.4


def paint_surface_lesion(
    rng: Generator, image: Array, depth_mm: Array, occupied: Array, tumours: Sequence[Array]
) -> tuple[Array, Array] | None:
    """Returns the share of each voxel that the lesion fills, and that its dural tail does; None with no wall near."""
    walls = {
        "dura": image <= 0,
        "bright": image > BRIGHT_FROM,
        "fluid": (image < FLUID_BELOW) & (depth_mm > DEEP_FROM_MM),
    }
    for kind in rng.choice(list(WALL_ODDS), len(WALL_ODDS), replace=False, p=list(WALL_ODDS.values())):
        if found := _foot(rng, walls[kind], (image > 0) & ~occupied):
            break
    else:
        return None
    foot, away = found
    diameter = log_uniform(rng, *DIAMETERS_MM)
    flatness = rng.uniform(0, 1) * (diameter > 8)
    half_thickness = diameter / 2 / (1 + flatness)
    # From a half-dome whose base is the wall, to a ball that only touches it.
    centre = np.clip(foot + away * half_thickness * rng.uniform(0.1, 1.1), 0, np.array(image.shape) - 1)
    before = image.copy()
    share = paint_lesion(rng, image, centre, diameter, tumours, away * np.sqrt(flatness), LEAST_LIFT)
    np.copyto(image, before, where=occupied)
    tail = np.zeros_like(share)
    if kind == "dura" and rng.random() < TAIL_SHARE:
        near = np.clip(6 * blur(share, round(diameter / 3)), 0, 1)
        tail = near * ramp(rng.uniform(1, 3) * near - depth_mm + 1, 1.5) * (image > 0) * (1 - share) * ~occupied
        image += tail * np.maximum(rng.uniform(1.4, 2.2) - image, 0)
    return share * ~occupied, tail


def _foot(rng: Generator, wall: Array, free: Array) -> tuple[Array, Array] | None:
    """A place on the wall, and the direction that leads away from it."""
    nearness = blur(wall, 2)
    inner = (slice(EDGE_VOXELS, -EDGE_VOXELS),) * 3
    places = np.argwhere((free & ~wall & (nearness > 0.25))[inner]) + EDGE_VOXELS
    if len(places) < 20:
        return None
    foot = rng.choice(places)
    slope = np.array([nearness[tuple(foot - step)] - nearness[tuple(foot + step)] for step in np.eye(3, dtype=int)])
    return foot, slope / max(np.linalg.norm(slope), 1e-6)
