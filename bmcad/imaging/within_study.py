"""Rigid alignment of two series of one study, which may differ in weighting. It knows when it has failed."""

import numpy as np

from bmcad.imaging.filters import dilated, eroded
from bmcad.imaging.mutual_information import edge_agreement, most_mutual_information
from bmcad.imaging.registration import rigid
from bmcad.imaging.volume import Array, Volume

WORKING_MM = 2
MARGIN_VOXELS = 3
"""Around the brain, so that its outline takes part."""
SAMPLES = 12_000
SMOOTHING_MM = (4, 0)
SAME_ANATOMY = 0.55
"""The agreement of edges. Two people's heads reach 0.5, and one person's 0.7."""


def align_series(head: Volume, inside: Volume, other: Volume) -> Array | None:
    """From the head's patient coordinates to the other series'. `inside` is true in the head's brain."""
    fixed, moving = head.binned(WORKING_MM), other.binned(WORKING_MM)
    brain = inside.resample(fixed.grid, nearest=True)
    region = brain.with_voxels(dilated(brain.voxels, 2 * MARGIN_VOXELS + 1))
    # The brain's outline, which all heads share, has no say in the verdict.
    deep = eroded(brain.voxels, 2 * MARGIN_VOXELS + 1)
    own_centre, other_centre = (one.grid.corners_lps_mm.mean(0) for one in (fixed, moving))
    # The scanner's coordinates hold unless the patient was taken out between the two.
    for shift in (np.zeros(3), other_centre - own_centre):
        found = most_mutual_information(
            fixed, region, moving, rigid(np.zeros(3), shift, own_centre), SMOOTHING_MM, SAMPLES
        )
        if found and edge_agreement(fixed, deep, moving, found[0]) >= SAME_ANATOMY:
            return found[0]
    return None
