"""What counts as a lesion in a patch, once its contrast and slices have been varied."""

import numpy as np
from scipy import ndimage

from bmcad.imaging.boxes import Array, grown
from bmcad.training.primitives import blur

MAX_LESIONS = 16
EDGE_SHARE = {"sharp": 0.5, "coarse": 0.38, "thick": 0.3}
"""How much of a voxel a lesion must fill. Readers outline it on every thick slice that shows it, however faintly."""
EDGE_OF_PEAK = 0.55
"""A lesion too small to fill any voxel is outlined at this part of its fullest."""
FAINTEST_SHARE = 0.08
LEAST_FULLEST_SHARE = 0.25
LEAST_VOXELS = 4
VISIBLE_LIFT = {"real": 0.14, "simulated": 0.19}
"""How far over its surroundings a lesion must stand to be asked for, in multiples of the brain's median."""
ALWAYS_VISIBLE_VOXELS = 1500
TISSUE_LEVELS = (0.9, 1.15)
UNSURE_SHARE = 0.15
CLEAR_BELOW = 0.002


class Labels:
    """Gathers a patch's lesions, each under its own number, and the voxels on which the loss has no opinion."""

    def __init__(self, unsure: Array, voxels: str) -> None:
        """`voxels` is a key of EDGE_SHARE."""
        self.lesions, self.doubt = np.zeros(unsure.shape, np.uint8), unsure > UNSURE_SHARE
        self.edge, self.count = EDGE_SHARE[voxels], 0

    def add_real(self, fractions: Array, image: Array) -> None:
        """`image` is free of noise, and has no zeros outside the brain."""
        numbers, _ = ndimage.label(fractions > FAINTEST_SHARE)
        for number, tight in enumerate(ndimage.find_objects(numbers), 1):
            box = grown(tight, 2, numbers.shape)
            region = numbers[box] == number
            share = fractions[box] * region
            outline = self._outline(share)
            tissue = np.clip(np.median(image[box][~region]), *TISSUE_LEVELS) if not region.all() else 1
            stands_out = np.percentile(image[box][outline], 90) - tissue > VISIBLE_LIFT["real"]
            resolved = outline.sum() >= LEAST_VOXELS and share.max() > LEAST_FULLEST_SHARE
            if resolved and (stands_out or outline.sum() > ALWAYS_VISIBLE_VOXELS):
                self.lesions[box][outline] = self._next_number()
            else:
                self.doubt[box] |= region

    def add_simulated(self, share: Array, added: Array) -> None:
        """`added` is what all simulated lesions added to the image."""
        outline = self._outline(share)
        if outline.sum() >= LEAST_VOXELS and np.percentile(added[outline], 90) > VISIBLE_LIFT["simulated"]:
            self.lesions[outline] = self._next_number()
        else:
            self.doubt |= share > FAINTEST_SHARE

    def finished(self, inside: Array) -> tuple[Array, Array, Array]:
        """Each lesion's number, where the loss counts, and where no lesion is near."""
        lesions = self.lesions * inside
        return lesions, ~self.doubt | (lesions > 0), blur((lesions > 0) | self.doubt, 2) < CLEAR_BELOW

    def _outline(self, share: Array) -> Array:
        return share > min(self.edge, EDGE_OF_PEAK * share.max())

    def _next_number(self) -> int:
        self.count = min(self.count + 1, MAX_LESIONS)
        return self.count
