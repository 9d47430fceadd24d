"""A training case made ready to cut patches from: its depths, its lesions and the places worth looking at."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch.nn import functional

from bmcad.imaging.boxes import Array, Box, bounding_box, padded_crop, sides
from bmcad.segmentation.grey_matter import grey_matter_level
from bmcad.segmentation.marks import LESION, UNSURE
from bmcad.training.cases import Case

DEPTHS_MM = (-20, 30)
SHARP_UP_TO_MM = 1.3
PLACES_OF_A_KIND = 4000
PLACES_IN_A_LESION = 16
VESSEL_PERCENTILE = 99
FLUID_BELOW = 0.55
VENTRICLES_FROM_MM = 14
SURFACE_UP_TO_MM = 4
CUBE_VOXELS = 24
CUBE_MARGIN_MM = 3
CUBE_FROM_MM3 = 250
CUBE_FILLED = 0.08
"""A lesion that fills less of its cube is no single mass, and is not pasted elsewhere."""


@dataclass(frozen=True, eq=False)
class Cut:
    """A cube of a case at 1 mm."""

    image: Array
    lesion: Array
    unsure: Array
    """This and `lesion` are fractions of each voxel."""
    depth_mm: Array


class Brain:
    """Places are in mm from the first voxel, along the array's axes."""

    def __init__(self, case: Case) -> None:
        rng, inside = np.random.default_rng(0), case.image > 0
        self.image, self.labels, self.spacing_mm = case.image.astype(np.float16), case.labels, case.spacing_mm
        self.depth_mm = _depth_mm(inside, case.spacing_mm)
        self.is_sharp = bool(case.spacing_mm.max() <= SHARP_UP_TO_MM)
        self.grey_matter = grey_matter_level(case.image)
        self.extent_mm = np.array([(part.start, part.stop - 1) for part in bounding_box(inside)]).T * case.spacing_mm

        plain = inside & (case.labels == 0)
        kinds = {
            "vessel": plain & (case.image > np.percentile(case.image[inside], VESSEL_PERCENTILE)),
            "fluid": plain & (case.image < FLUID_BELOW) & (self.depth_mm > VENTRICLES_FROM_MM),
            "surface": plain & (self.depth_mm <= SURFACE_UP_TO_MM),
            "brain": inside,
        }
        self.places = {
            kind: self._places(rng, mask if mask.any() else inside, PLACES_OF_A_KIND) for kind, mask in kinds.items()
        }
        self.lesions: list[Array] = []
        """A few places in each."""
        self.cubes: list[Array] = []
        """The larger lesions as (image, mask) cubes, to paste into other brains."""
        numbers, _ = ndimage.label(case.labels == LESION, np.ones((3, 3, 3)))
        for number, box in enumerate(ndimage.find_objects(numbers), 1):
            corner_mm = [part.start for part in box] * case.spacing_mm
            self.lesions.append(corner_mm + self._places(rng, numbers[box] == number, PLACES_IN_A_LESION))
            if (cube := self._cube(numbers, number, box)) is not None:
                self.cubes.append(cube)

    def cut(self, source_mm: Array) -> Cut:
        """Interpolate at the given places, which are (z, y, x, 3)."""
        index = source_mm / self.spacing_mm.astype(np.float32)
        last = len(index) - 1
        corners = index[::last, ::last, ::last].reshape(-1, 3)
        low = np.clip(corners.min(0).astype(int) - 1, 0, np.array(self.image.shape) - 2)
        high = np.maximum(corners.max(0).astype(int) + 2, low + 2)
        box = tuple(map(slice, low, high, strict=True))
        image, labels = torch.from_numpy(self.image[box]).float(), torch.from_numpy(self.labels[box])
        # Sampling pads with zeros, which must read as far outside the brain.
        height = torch.from_numpy(self.depth_mm[box]).float() - DEPTHS_MM[0]
        channels = [image, image > 0, height] + ([labels == LESION, labels == UNSURE] if labels.any() else [])
        grid = (index - low.astype(np.float32)) * (2 / (np.array(image.shape, np.float32) - 1)) - 1
        sampled = functional.grid_sample(
            torch.stack(channels)[None], torch.from_numpy(grid).flip(-1)[None], align_corners=True
        )
        values, inside, height_mm, *marks = sampled[0].numpy()
        lesion, unsure = marks or np.zeros((2, *values.shape), np.float32)
        # Sharp brains stand for whole heads, whose edge no zeros darken. Coarse ones are seen as they are at run time.
        values = values / np.maximum(inside, 0.5) if self.is_sharp else values
        return Cut(values * (inside > 0.5), lesion, unsure, height_mm + DEPTHS_MM[0])

    def _places(self, rng: Generator, mask: Array, count: int) -> Array:
        return np.column_stack(np.unravel_index(rng.choice(np.flatnonzero(mask), count), mask.shape)) * self.spacing_mm

    def _cube(self, numbers: Array, number: int, tight: Box) -> Array | None:
        side_mm = np.multiply(sides(tight), self.spacing_mm).max() + 2 * CUBE_MARGIN_MM
        volume_mm3 = (numbers[tight] == number).sum() * self.spacing_mm.prod()
        if volume_mm3 < max(CUBE_FROM_MM3, CUBE_FILLED * side_mm**3):
            return None
        counts = np.rint(side_mm / self.spacing_mm).astype(int)
        starts = [(part.start + part.stop - count) // 2 for part, count in zip(tight, counts, strict=True)]
        box = tuple(map(slice, starts, starts + counts, strict=True))
        image = padded_crop(self.image, box)
        pair = np.stack([np.where(image > 0, image, 1), padded_crop(numbers, box) == number]).astype(np.float32)
        return functional.interpolate(torch.from_numpy(pair)[None], CUBE_VOXELS, mode="trilinear")[0].numpy()


def _depth_mm(inside: Array, spacing_mm: Array) -> Array:
    """Distance below the brain's surface; negative outside."""
    padded = np.pad(inside, 1)
    depth = ndimage.distance_transform_edt(padded, spacing_mm) - ndimage.distance_transform_edt(~padded, spacing_mm)
    return np.rint(depth[1:-1, 1:-1, 1:-1]).clip(*DEPTHS_MM).astype(np.int8)
