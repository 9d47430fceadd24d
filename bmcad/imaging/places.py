"""The places that a report names, and a brain's map of them."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import ndimage

from bmcad.imaging.volume import Array, Volume

MIDLINE_MM = 3
CLEAR_MAJORITY = 0.6
"""Of the lesion's region, the share that one place must have to be named."""
REACH_MM = 3
"""The least distance around a lesion's centre that has a say."""


class Region(StrEnum):
    FRONTAL = "frontal"
    PARIETAL = "parietal"
    TEMPORAL = "temporal"
    OCCIPITAL = "occipital"
    INSULA = "insula"
    DEEP = "deep"
    VENTRICLE = "ventricle"
    CEREBELLUM = "cerebellum"
    BRAINSTEM = "brainstem"


PLACES = {
    Region.FRONTAL: (
        "superior frontal gyrus", "middle frontal gyrus", "inferior frontal gyrus", "precentral gyrus",
        "orbitofrontal region", "frontal pole", "anterior cingulate gyrus",
    ),
    Region.PARIETAL: (
        "postcentral gyrus", "superior parietal lobule", "supramarginal gyrus", "angular gyrus", "precuneus",
        "posterior cingulate gyrus",
    ),
    Region.TEMPORAL: (
        "superior temporal gyrus", "middle temporal gyrus", "inferior temporal gyrus", "fusiform gyrus",
        "temporal pole", "medial temporal lobe",
    ),
    Region.OCCIPITAL: ("lateral occipital lobe", "occipital pole", "cuneus", "lingual gyrus"),
    Region.INSULA: ("insula",),
    Region.DEEP: ("thalamus", "caudate nucleus", "basal ganglia", "hypothalamus", "corpus callosum"),
    Region.VENTRICLE: ("lateral ventricle", "third ventricle", "fourth ventricle"),
    Region.CEREBELLUM: ("cerebellar hemisphere", "cerebellar vermis", "cerebellar peduncle"),
    Region.BRAINSTEM: ("midbrain", "pons", "medulla"),
}  # fmt: skip
NAMES = [name for names in PLACES.values() for name in names]
"""A map holds each voxel's place in this list. Stored maps and the network's weights depend on its order."""
REGION_OF = {name: region for region, names in PLACES.items() for name in names}


@dataclass(frozen=True)
class Place:
    region: Region
    name: str | None
    """None where the lesion lies between the region's places."""


@dataclass(frozen=True, eq=False)
class PlaceMap:
    places: Volume
    left_mm: Volume
    """From the brain's own midline."""

    def place_of(self, centre_lps_mm: Array, radius_mm: float) -> Place:
        """The voxels around the centre vote, the nearer ones with more weight."""
        spread_mm = max(radius_mm / 2, REACH_MM)
        nearest = np.clip(self.places.grid.to_index(centre_lps_mm), 0, np.subtract(self.places.grid.shape, 1))
        centre = self.places.grid.to_lps(nearest)
        near = self.places.crop(self.places.grid.box_around(centre, 2 * spread_mm))
        offsets = near.grid.to_lps(np.indices(near.grid.shape).reshape(3, -1).T) - centre
        weights = np.exp(-(offsets**2).sum(1) / (2 * spread_mm**2))
        votes = dict(zip(NAMES, np.bincount(near.voxels.ravel(), weights, len(NAMES)).tolist(), strict=True))
        totals = {region: sum(votes[name] for name in names) for region, names in PLACES.items()}
        region = max(totals, key=totals.__getitem__)
        name = max(PLACES[region], key=votes.__getitem__)
        return Place(region, name if votes[name] >= CLEAR_MAJORITY * totals[region] else None)

    def side_of(self, centre_lps_mm: Array) -> str:
        index = self.left_mm.grid.to_index(centre_lps_mm)[:, None]
        return side_at(float(ndimage.map_coordinates(self.left_mm.voxels, index, np.float32, 1, "nearest")[0]))


def side_at(left_mm: float) -> str:
    return "near the midline" if abs(left_mm) < MIDLINE_MM else "left" if left_mm > 0 else "right"
