"""The level by which the cascade divides a brain. Cho 2021 has a person pick it."""

import numpy as np
from scipy.cluster.vq import kmeans

from bmcad.imaging.boxes import Array

FLUID_GREY_WHITE = np.array([0.5, 0.9, 1.15], np.float32)
"""Where the three classes start, in multiples of the brain's median."""
ENHANCING_FROM = 1.5


def grey_matter_level(brain: Array) -> float:
    """The middle of three intensity classes, in a brain divided by its median."""
    sample = brain[::3, ::3, ::3].astype(np.float32)
    levels, _ = kmeans(sample[(sample > 0) & (sample < ENHANCING_FROM)], FLUID_GREY_WHITE)
    return float(np.median(levels))
