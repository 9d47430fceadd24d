"""A scan's lesions, outlined whole even where the brain mask cuts them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from bmcad.imaging.boxes import Array
from bmcad.imaging.measure import on_grid, overlap
from bmcad.imaging.volume import Volume
from bmcad.segmentation.candidates import Candidate, candidates
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.segmentation.preprocess import SPACING_MM

REACH_MM = (4, 14)
"""A lesion is followed past the mask for as far as it is wide, within these limits."""
SHEET_VOXELS = 2
"""The dura, and the marrow of a thin skull, are no thicker than twice this."""
LEAST_BEYOND_MM3 = 20
LEAST_BEYOND_SHARE = 0.05
CONTEXT_VOXELS = 2
BRIGHT_PERCENTILE = 75
FAT_FROM = 1.25
"""What is this much brighter than the lesion is fat, or a sinus."""


def detect(model: Segmenter, scan: Scan, logits: Volume | None = None) -> list[Candidate]:
    """`logits` are the model's, if the caller has them.

    Where a lesion's enhancement runs on past the mask, the mask is widened there and the model outlines it again.
    """
    found = candidates(logits or model.logits(scan), scan, model.point)
    cut = {one: part for one in found if one.kept and (part := _beyond_the_mask(one, scan))}
    if not cut:
        return found
    wider = replace(scan, mask=_widened(scan, list(cut.values())))
    again = candidates(model.logits(wider), wider, model.point)
    completed: list[Candidate] = []
    joined: set[Candidate] = set()
    for one in found:
        whole = (
            next((other for other in again if overlap(one.level_set, other.level_set)), None) if one in cut else None
        )
        if whole is None or whole.volume_mm3 <= one.volume_mm3:
            completed.append(one)
        elif whole not in joined:
            completed.append(replace(one, level_set=whole.level_set, volume_mm3=whole.volume_mm3))
            joined.add(whole)
    return completed


def _beyond_the_mask(candidate: Candidate, scan: Scan) -> Volume | None:
    """The solid mass outside the mask that adjoins the lesion and is as bright, with a little of its surroundings."""
    box, outline = on_grid(candidate.level_set, scan.brain.grid)
    brain, head = scan.brain.voxels[box], scan.box.voxels[box]
    if not (ndimage.binary_dilation(outline) & (brain == 0) & (head > 0)).any():
        return None
    reach_mm = np.clip(np.cbrt(6 / np.pi * candidate.volume_mm3), *REACH_MM)
    grid = candidate.level_set.grid.padded(int(reach_mm) + CONTEXT_VOXELS)
    lesion = candidate.level_set.resample(grid, outside=-1).voxels > 0
    levels = scan.head.binned(SPACING_MM).resample(grid).voxels * np.median(brain[outline] / (head[outline] + 1e-9))
    level = np.percentile(levels[lesion], BRIGHT_PERCENTILE)
    alike = (levels > (1 + level) / 2) & (levels < FAT_FROM * level)
    bright = lesion | alike & (ndimage.distance_transform_edt(~lesion) <= reach_mm)
    solid = ndimage.binary_opening(ndimage.binary_fill_holes(bright), iterations=SHEET_VOXELS)
    beyond = _joined_to(lesion, solid) & (scan.mask.resample(grid).voxels <= 0.5)
    if beyond.sum() * grid.voxel_mm3 < max(LEAST_BEYOND_MM3, LEAST_BEYOND_SHARE * candidate.volume_mm3):
        return None
    return Volume(ndimage.distance_transform_edt(~beyond) <= CONTEXT_VOXELS, grid)


def _joined_to(seed: Array, mask: Array) -> Array:
    return ndimage.binary_propagation(seed & mask, mask=mask)


def _widened(scan: Scan, additions: list[Volume]) -> Volume:
    grid = scan.brain.grid.padded(REACH_MM[1] + CONTEXT_VOXELS)
    inside = scan.mask.resample(grid).voxels > 0.5
    for addition in additions:
        box = grid.box_around(addition.grid.corners_lps_mm)
        inside[box] |= addition.resample(grid.crop(box), nearest=True).voxels > 0
    return Volume(inside, grid)
