"""How well a head is imaged. The numbers mean little alone: they are set against the same patient's other exam."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import fft, ndimage

from bmcad.imaging.filters import dilated, eroded, local_mean, smoothed_within
from bmcad.imaging.measure import on_grid
from bmcad.imaging.volume import Array, Volume
from bmcad.threads import side_by_side

SLICE_STEP = 4
FINE_MM, COARSE_MM, BACKGROUND_MM = 0.8, 2, 7
"""Of the Gaussian smoothing, in the axial plane."""
LEAST_BACKGROUND = 0.2
EDGE_VOXELS = 5
LESION_MARGIN_VOXELS = (3, 5, 5)
"""Both are the sides of a window."""
VESSEL_QUANTILE = 0.99
LEAST_BLOCK_VOXELS = 2000
NOISE_WINDOW_VOXELS = 7
QUIET_QUANTILE = 0.15
"""The noise is read where the anatomy is plainest."""
LEAST_GHOST_SHIFT_MM = 10
GHOST_WIDTH_MM = 5
GHOST_CEILING = 0.25
"""On fine detail, so that two bright lesions do not pass for one and its ghost."""


@dataclass(frozen=True)
class Quality:
    """Relative to the tissue nearby, so that shading and the scanner's units do not count."""

    enhancement: float
    """Of the vessels."""
    sharpness: float
    """Their fine detail, over their enhancement. Blur, motion and thick slices lower it."""
    noise: float
    """Over the vessels' fine detail."""
    ghosting: float
    """How strongly the brain repeats the head's fine detail, at some shift along a row or a column."""


def quality_of(head: Volume, median: float, brain_mask: Volume, lesions: Iterable[Volume]) -> Quality:
    """`head` is near upright and at 1 mm. The lesions' level sets are left out, since they do change."""
    slices, in_brain = head.crop(np.s_[::SLICE_STEP, :, :]), brain_mask.voxels[::SLICE_STEP]
    normalised = slices.voxels * np.float32(1 / median)
    voxels = normalised * in_brain
    for level_set in lesions:
        box, outlined = on_grid(level_set, slices.grid)
        voxels[box][dilated(outlined, LESION_MARGIN_VOXELS)] = 0
    inside = voxels > 0
    core = eroded(inside, (1, EDGE_VOXELS, EDGE_VOXELS))
    fine, coarse, background = side_by_side(partial(_smoothed, voxels, inside), (FINE_MM, COARSE_MM, BACKGROUND_MM))
    background = np.maximum(background, LEAST_BACKGROUND)
    detail = core * (fine - coarse) / background
    enhancement, vessel_detail = _brightest(coarse / background - 1, core), _brightest(detail, core)
    power = local_mean(detail**2, (1, NOISE_WINDOW_VOXELS, NOISE_WINDOW_VOXELS))
    noise = np.sqrt(max(np.quantile(power[core], QUIET_QUANTILE), 0))
    ghosting = _ghosting(detail, _scalp_detail(normalised, in_brain))
    values = enhancement, vessel_detail / enhancement, noise / vessel_detail, ghosting
    return Quality(*(round(float(value), 4) for value in values))


def _smoothed(voxels: Array, inside: Array, sigma_mm: float) -> Array:
    return smoothed_within(voxels, inside, (0, sigma_mm, sigma_mm))


def _brightest(values: Array, core: Array) -> float:
    """In the median of 27 blocks of the brain, since a bleed or an artery lights only a few."""
    thirds = [[slice(i * n // 3, (i + 1) * n // 3) for i in range(3)] for n in values.shape]
    blocks = [values[block][core[block]] for block in itertools.product(*thirds)]
    blocks = [block for block in blocks if block.size > LEAST_BLOCK_VOXELS] or [values[core]]
    means = [block[block >= np.quantile(block, VESSEL_QUANTILE)].mean() for block in blocks]
    return max(float(np.median(means)), 1e-3)


def _scalp_detail(head: Array, in_brain: Array) -> Array:
    """The fine detail of all that lies around the brain. A skull-stripped image has none."""
    around = (head > 0) & ~dilated(in_brain, (1, EDGE_VOXELS, EDGE_VOXELS))
    fine, coarse = side_by_side(partial(_smoothed, head, around), (FINE_MM, COARSE_MM))
    return around * (fine - coarse)


def _ghosting(brain_detail: Array, scalp_detail: Array) -> float:
    """The brightest ghosts in the brain are those of the scalp's fat."""
    brain, head = (one.clip(-GHOST_CEILING, GHOST_CEILING) for one in (brain_detail, brain_detail + scalp_detail))

    def peak_along(axis: int) -> float:
        length = fft.next_fast_len(2 * brain.shape[axis], real=True)
        spectrum = fft.rfft(brain, length, axis) * fft.rfft(head, length, axis).conj()
        correlation = fft.irfft(spectrum.sum(tuple({0, 1, 2} - {axis})), length)
        # Anatomy repeats itself too, but never at one exact shift.
        spikes = correlation - ndimage.grey_opening(correlation, GHOST_WIDTH_MM)
        return spikes[LEAST_GHOST_SHIFT_MM:-LEAST_GHOST_SHIFT_MM].max(initial=0)

    return float(max(side_by_side(peak_along, (1, 2))) / (np.sqrt(np.sum(brain**2) * np.sum(head**2)) + 1e-9))
