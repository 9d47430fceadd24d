"""Signal is judged in multiples of the brain's, so no signal must be zero. Files do not always keep to that."""

import numpy as np

from bmcad.errors import UnsuitableError
from bmcad.imaging.volume import Array, Volume

SPARSE = (slice(None, None, 3),) * 3
BRIGHT_PERCENTILE = 99
NEAR_SHARE = 0.05
"""Of the bright level: how far noise and ringing stray from no signal."""
FEW = 0.01
LEAST_AIR = 0.15
"""Shares of the voxels."""


def with_true_zero(image: Volume) -> Volume:
    """Undo an offset, or padding that no header declares. Raises where a normalisation cannot be undone."""
    sample = image.voxels[SPARSE].astype(np.float32)
    lowest = sample.min()
    rest = sample[sample > lowest]
    if lowest == 0 or not rest.size:
        return image
    dark, bright = np.percentile(rest, [100 * FEW, BRIGHT_PERCENTILE])
    near = NEAR_SHARE * (bright - dark)
    has_air_at_zero = dark > -near and np.mean(np.abs(rest) < near) > LEAST_AIR
    is_far_below_the_rest = rest.min() >= 0 and -lowest > np.median(rest) / 2
    is_padded = lowest < 0 and (has_air_at_zero or is_far_below_the_rest)
    if is_padded or 0 < lowest < near:
        return image.with_voxels(np.maximum(image.voxels, 0))
    background = np.median(_faces(sample))
    if np.mean(rest < background - 2 * near) > FEW and lowest < 0:
        raise UnsuitableError(
            "it has been normalised inside a mask, as by a z-score, so its true zero is lost and much of the brain "
            "is negative; give the image as it was before that"
        )
    return image.with_voxels(np.maximum(image.voxels.astype(np.float32) - lowest, 0))


def _faces(voxels: Array) -> Array:
    return np.concatenate([voxels.take([0, -1], axis).ravel() for axis in range(3)])
