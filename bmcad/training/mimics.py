"""Simulated structures that look like lesions and are not. Each paints into a patch in place."""

import numpy as np
from numpy.random import Generator

from bmcad.imaging.boxes import Array
from bmcad.training.lesions import blob
from bmcad.training.primitives import blur, log_uniform, ramp, rotation, smooth_noise


def _tube(rng: Generator, shape: tuple[int, ...], through: Array, sigma: float, curl: float) -> Array:
    """A winding tube that runs on for 30 mm either side of a point."""
    step, count = 0.5, 120
    turns = smooth_noise(rng, (1, 3, count), (1, 1, rng.uniform(10, 30)))[0].T
    heading = rotation(rng)[0] + curl * (turns - turns[count // 2])
    path = np.cumsum(step * heading / np.linalg.norm(heading, axis=1, keepdims=True), 0)
    index = np.rint(path - path[count // 2] + through).astype(int)
    density = np.zeros(shape, np.float32)
    np.add.at(density, tuple(index[((index >= 0) & (index < shape)).all(1)].T), step)
    return np.clip(blur(density, sigma) * np.float32(2 * np.pi * sigma**2 * 1.3), 0, 1)


def paint_vessel(rng: Generator, image: Array, through: Array) -> None:
    tube = _tube(rng, image.shape, through, rng.uniform(0.55, 1.3), rng.uniform(0.2, 1.3))
    level = rng.uniform(0.2, 0.6) if rng.random() < 0.12 else log_uniform(rng, 1.5, 3.6)
    if rng.random() < 0.2:  # Flow lights some stretches of an artery and not others.
        tube *= ramp(smooth_noise(rng, image.shape, 9) + 0.4, 1.5)
    image += tube * (image > 0) * (level - image)


def paint_coverings(rng: Generator, image: Array, depth_mm: Array) -> None:
    """What a generous brain mask lets in: CSF, enhancing dura, and the edge of a sinus or of fat."""
    outside = image <= 0
    reach = rng.uniform(0.5, 3) + rng.uniform(0.3, 1.5) * smooth_noise(rng, image.shape, 14)
    rim = outside & (depth_mm > -reach)
    dura = 1 + rng.uniform(0.1, 0.7) * smooth_noise(rng, image.shape, rng.uniform(3, 10))
    image[rim] = np.clip(rng.uniform(0.4, 1.6) * dura[rim], 0.1, None)
    edge = np.argwhere(rim[::3, ::3, ::3])
    if len(edge) and rng.random() < 0.6:
        sinus = _tube(rng, image.shape, 3 * rng.choice(edge), rng.uniform(1.5, 3.5), 0.3)
        sinus *= ramp(rng.uniform(0, 2.5) - depth_mm, 1.5) * (image > 0)
        image += sinus * (log_uniform(rng, 1.6, 3.6) * (0.8 + 0.2 * dura) - image)


def paint_plexus(rng: Generator, image: Array, depth_mm: Array) -> None:
    """Enhancement that floats in a ventricle or a cistern: fronds and knots of plexus, loops of artery."""
    fluid = (blur(image, 1.0) < 0.66) & (depth_mm > 3) & (image > 0)
    places = np.argwhere(blur(fluid, 1.8)[::2, ::2, ::2] > 0.75)
    if len(places) < 3:
        return
    centre = 2 * rng.choice(places)
    shape = _tube(rng, image.shape, centre, rng.uniform(0.7, 2.4), 0.6) * rng.uniform(0.3, 1)
    if rng.random() < 0.65:
        box, depth = blob(rng, image.shape, centre, log_uniform(rng, 3.5, 14))
        shape[box] = np.maximum(shape[box], ramp(depth, 1.5) * (1 - rng.uniform(0, 0.5) * ramp(depth - 2, 1.5)))
    shape *= ramp(blur(fluid, 1.0) - 0.7, 0.4) * np.clip(0.9 + 0.2 * smooth_noise(rng, image.shape, 1.5), 0, 1)
    image += shape * (image > 0) * (rng.uniform(1.3, 2.8) - image)


def paint_ghosts(rng: Generator, image: Array, centre: Array) -> None:
    """Pulsating flow repeats as a band of bright and dark streaks along the phase-encoding axis."""
    phase_axis = 2 if rng.random() < 0.7 else 1
    widths = [rng.uniform(1.5, 6), rng.uniform(1.5, 8), rng.uniform(1.5, 8)]
    scales = [rng.uniform(2, 5), rng.uniform(1.5, 7), rng.uniform(1.5, 7)]
    widths[phase_axis], scales[phase_axis] = 1000, rng.uniform(1, 3.5)
    z, y, x = (
        np.exp(-np.minimum(((np.arange(n) - c) / w) ** 2 / 2, 20)).astype(np.float32)
        for n, c, w in zip(image.shape, centre, widths, strict=True)
    )
    streaks = z[:, None, None] * y[:, None] * x * (smooth_noise(rng, image.shape, scales) + rng.uniform(0, 0.6))
    image[:] = np.maximum(image + log_uniform(rng, 0.08, 0.35) * streaks, 0.05) * (image > 0)


def paint_cavity(rng: Generator, image: Array, centre: Array) -> None:
    """A fluid-filled hole, with at most a thin and broken line of enhancement."""
    box, depth = blob(rng, image.shape, centre, rng.uniform(8, 34))
    region = image[box]
    brain = region > 0
    if rng.random() < 0.4:
        line = ramp(0.5 - np.abs(depth + 0.5), 1) * ramp(smooth_noise(rng, depth.shape, 8) - 0.3, 1)
        region += brain * line * rng.uniform(0.1, 0.6)
    region += brain * ramp(depth, 1.5) * (rng.uniform(0.15, 0.6) - region)


def paint_gyrus(rng: Generator, image: Array, centre: Array) -> None:
    """A round island of ordinary brain among wide sulci, as in atrophy. It has a lesion's shape but no enhancement."""
    box, depth = blob(rng, image.shape, centre, rng.uniform(6, 20))
    region = image[box]
    plain = (region > 0) & (region < 1.4)
    moat = ramp(depth + rng.uniform(1, 3.5), 1.5) * ramp(smooth_noise(rng, depth.shape, 9) + rng.uniform(0.3, 2), 1)
    region += plain * moat * (rng.uniform(0.25, 0.7) - region)
    cortex = rng.uniform(0.8, 1.05)
    tissue = cortex + (rng.uniform(cortex, 1.25) - cortex) * ramp(depth - rng.uniform(1.5, 3), 2)
    region += (
        (region > 0) * ramp(depth, 1.3) * (tissue + rng.uniform(0, 0.03) * smooth_noise(rng, depth.shape, 1) - region)
    )
    if rng.random() < 0.4:
        paint_vessel(rng, image, centre + rotation(rng)[0] * (depth.max() + 1.5))
