"""From a map of logits to separate lesions, and to the weaker spots that a second look may need."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bmcad.imaging.components import LEVEL_SET_MARGIN, components
from bmcad.imaging.measure import RESOLVED_STEPS, measure
from bmcad.imaging.volume import Volume
from bmcad.segmentation.model import OperatingPoint, Scan

MIN_VOLUME_MM3 = 3
LEVEL_SET_LIMIT = 12.0
WEAK_OUTLINE_BELOW = 1.5
SURE = 0.9
THICK_OVER_MM = 3.05
THICK_RESOLVED_STEPS = 2
"""On thick slices, an artery or a tuft of plexus shows as a round spot up to this many steps across."""
MIN_ENHANCEMENT = 1.15
TISSUE_LEVELS = (0.95, 1.15)


@dataclass(frozen=True, eq=False)
class Candidate:
    level_set: Volume
    """A small crop that is positive inside this candidate alone."""
    peak_logit: float
    volume_mm3: float
    score: float
    confidence: float
    kept: bool


def candidates(logits: Volume, scan: Scan, point: OperatingPoint) -> list[Candidate]:
    """Every candidate that enhances, the strongest first."""
    weak = _components(logits, point.second_look_logit - WEAK_OUTLINE_BELOW, below=0)
    found = [
        _judged(level_set, peak, scan, point)
        for level_set, peak in (*_components(logits, 0), *weak)
        if peak >= point.second_look_logit and _enhances(level_set, scan.brain)
    ]
    return sorted(found, key=lambda candidate: (not candidate.kept, -candidate.score))


def _judged(level_set: Volume, peak: float, scan: Scan, point: OperatingPoint) -> Candidate:
    """A spot too small for the slices to resolve may be any vessel or flow ghost, so the network must be sure of it."""
    # A weak spot's outline is drawn below zero, so its size is no evidence.
    volume_mm3 = np.count_nonzero(level_set.voxels > 0) * level_set.grid.voxel_mm3 if peak > 0 else MIN_VOLUME_MM3
    score = point.score(peak, volume_mm3)
    confidence = point.confidence(score)
    resolved_mm = scan.slice_mm * (THICK_RESOLVED_STEPS if scan.slice_mm > THICK_OVER_MM else RESOLVED_STEPS)
    kept = score >= point.keep_logit and (confidence >= SURE or measure(level_set).long_axis_mm >= resolved_mm)
    return Candidate(level_set, peak, volume_mm3, score, confidence, kept)


def _enhances(level_set: Volume, brain: Volume) -> bool:
    """A network can take a round gyrus for a lesion by its shape alone."""
    part = brain.crop(brain.grid.box_around(level_set.grid.corners_lps_mm, 2))
    inside = level_set.resample(part.grid, outside=-1).voxels > 0
    around = part.voxels[~inside & (part.voxels > 0)]
    tissue = np.clip(np.median(around), *TISSUE_LEVELS) if around.size else 1
    return bool(inside.any() and np.percentile(part.voxels[inside], 97) >= MIN_ENHANCEMENT * tissue)


def _components(logits: Volume, level: float, below: float = np.inf) -> Iterator[tuple[Volume, float]]:
    for box, own in components(logits.voxels > level, LEVEL_SET_MARGIN):
        if own.sum() * logits.grid.voxel_mm3 < MIN_VOLUME_MM3:
            continue
        crop = logits.crop(box)
        if (peak := float(crop.voxels[own].max())) < below:
            level_set = np.clip(crop.voxels - level, -LEVEL_SET_LIMIT, LEVEL_SET_LIMIT)
            level_set[~own & (level_set > 0)] = -1
            level_set[ndimage.binary_fill_holes(own) & ~own] = 1  # A lesion includes the necrosis that it encloses.
            yield crop.with_voxels(level_set), peak
