"""A planning CT, and its rigid alignment with an MR head. It knows when it has failed."""

import cc3d
import numpy as np
from scipy import ndimage

from bmcad.imaging.mutual_information import edge_agreement, most_mutual_information
from bmcad.imaging.registration import rigid
from bmcad.imaging.volume import Array, Grid, Volume

STORED_MM = 1.5
HALF_SIDE_MM = 125
WORKING_MM = 2
# Hounsfield units.
AIR = -1000
DARKEST_SOFT_TISSUE = -30
BONE = 250
GREY_SCALE = ((AIR, -200, 0, 60, 200, 1500), (0, 15, 30, 75, 85, 100))
"""It gives the brain's narrow range half of the histogram. The fine fit rests on bone and air instead."""

NECK_MM = 8
"""The skull's openings are narrower than twice this."""
LEAST_BRAIN_ML = 400
SKULL_MM, FACE_MM = 12, 60
"""How far around the brain the coarse fit looks, and the fine one."""
MASK_ERROR_MM, DEEP_MM = 4, 7
PITCHES_DEGREES = (0, -18, 18)
COARSE, FINE = ((6, 0), 5000), ((0,), 40_000)
"""The smoothing in mm at each level, and the samples."""
SAME_BRAIN = 0.55
"""The agreement of edges. With one real CT, the patient's own MR reached 0.67, and other people's 0.44."""
MOST_BRAIN_IN_BONE = 0.03


def head_of(ct: Volume) -> Volume | None:
    """The cube around the brain, as it is stored. None if the CT shows none."""
    centre = _brain_centre(ct)
    if centre is None:
        return None
    grid = Grid.around(centre[None], STORED_MM, margin_mm=HALF_SIDE_MM)
    cube = ct.binned(STORED_MM).resample(grid, outside=AIR)
    return cube.with_voxels(np.clip(cube.voxels, AIR, GREY_SCALE[0][-1]).astype(np.int16))


def _brain_centre(ct: Volume) -> Array | None:
    """The brain is the largest mass of soft tissue that the skull cuts off from the rest."""
    coarse = ct.resample(Grid.around(ct.grid.corners_lps_mm, 4), nearest=True, outside=AIR)
    bone = ndimage.maximum_filter(coarse.voxels > BONE, 2)
    soft = (coarse.voxels > DARKEST_SOFT_TISSUE) & (coarse.voxels < BONE) & ~bone
    core = ndimage.distance_transform_edt(soft, 4) > NECK_MM
    regions = cc3d.connected_components(core)
    counts = np.bincount(regions[core], minlength=1) * coarse.grid.voxel_mm3 / 1000
    # Shoulders may be larger, but they lie lower.
    centres = [coarse.grid.centre_of(regions == one) for one in np.flatnonzero(counts > LEAST_BRAIN_ML)]
    return max(centres, key=lambda centre: centre[2], default=None)


def align_ct(head: Volume, inside: Volume, ct: Volume) -> Array | None:
    """From the MR head's patient coordinates to the CT's. `inside` is true in the head's brain."""
    fixed = head.binned(WORKING_MM)
    brain = inside.resample(fixed.grid, nearest=True)
    moving = ct.with_voxels(np.interp(ct.voxels, *GREY_SCALE).astype(np.float32))
    centre = fixed.grid.centre_of(brain.voxels)
    starts = (
        rigid(np.radians([pitch, 0, 0]), ct.grid.corners_lps_mm.mean(0) - centre, centre) for pitch in PITCHES_DEGREES
    )
    small, small_ct = fixed.binned(2 * WORKING_MM), moving.binned(2 * STORED_MM)
    small_region, region = (_around(brain, one, reach_mm) for one, reach_mm in ((small, SKULL_MM), (fixed, FACE_MM)))
    fits = (most_mutual_information(small, small_region, small_ct, start, *COARSE) for start in starts)
    best = max(filter(None, fits), key=lambda fit: fit[1], default=None)
    found = best and most_mutual_information(fixed, region, ct, best[0], *FINE)
    return found[0] if found and _is_the_same_head(fixed, brain, ct, moving, found[0]) else None


def _around(brain: Volume, image: Volume, reach_mm: float) -> Volume:
    outside = ~brain.resample(image.grid, nearest=True).voxels
    is_near = ndimage.distance_transform_edt(outside, image.grid.spacing_mm) <= reach_mm
    # With the air just outside the skin, but not what lay beyond the images.
    return image.with_voxels(is_near & ndimage.binary_dilation(image.voxels > 0, iterations=3))


def _is_the_same_head(head: Volume, brain: Volume, ct: Volume, grey: Volume, matrix: Array) -> bool:
    """The brain must lie within the skull, and its fluid spaces must match. Any two skulls are much alike."""
    depth_mm = ndimage.distance_transform_edt(brain.voxels, brain.grid.spacing_mm)
    units = ct.resample(head.grid.moved(matrix), outside=AIR).voxels[depth_mm > MASK_ERROR_MM]
    head, grey = (
        one.with_voxels(ndimage.gaussian_filter(one.voxels, WORKING_MM / one.grid.spacing_mm, output="f4"))
        for one in (head, grey)
    )
    fits_the_skull = np.mean(units > BONE) <= MOST_BRAIN_IN_BONE
    return bool(fits_the_skull and edge_agreement(head, depth_mm > DEEP_MM, grey, matrix) >= SAME_BRAIN)
