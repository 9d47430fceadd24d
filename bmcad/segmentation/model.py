"""What every lesion model offers, whoever trained it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy import special

from bmcad.imaging.arrays import Device
from bmcad.imaging.volume import Volume
from bmcad.segmentation.preprocess import SPACING_MM, normalise, working_grid

SMALL_MM3 = 65.4
"""The volume of a ball 5 mm across."""
TELLING_UP_TO_MM3 = 180
"""Past a 7 mm ball, size is no further evidence: sinuses and plexus are large too."""


@dataclass(frozen=True, eq=False)
class Scan:
    head: Volume
    mask: Volume
    """The probability of brain, on any grid."""
    original: Volume | None = None
    """The head before fine pixels were averaged to about 1 mm."""
    acquired_slice_mm: float | None = None
    """Given where `head` has been resampled."""
    device: Device = None
    """Where it is resampled. Each of its volumes lies on the host."""

    @classmethod
    def stripped(cls, image: Volume) -> Scan:
        """An image that is zero outside the brain."""
        return cls(image, image.with_voxels(image.voxels > 0))

    @property
    def slice_mm(self) -> float:
        return self.acquired_slice_mm or float(self.head.grid.spacing_mm.max())

    @cached_property
    def box(self) -> Volume:
        """The head around the brain, at 1 mm."""
        return self._box.on_host()

    @cached_property
    def brain(self) -> Volume:
        return normalise(self._box, self.mask.on(self.device)).on_host()

    @cached_property
    def _box(self) -> Volume:
        return self.head.on(self.device).binned(SPACING_MM).resample(working_grid(self.head.grid, self.mask))


def size_evidence(volume_mm3: float) -> float:
    return float(np.log(min(volume_mm3, TELLING_UP_TO_MM3) / SMALL_MM3))


class OperatingPoint(BaseModel):
    """A lesion is outlined at logit 0, then kept or dropped by its score: its peak logit, and a term for its size."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    keep_logit: float = 0
    second_look_logit: float = -2
    size_weight: float = 0
    confidence_slope: float = 1
    confidence_intercept: float = 0

    def score(self, peak_logit: float, volume_mm3: float) -> float:
        return peak_logit + self.size_weight * size_evidence(volume_mm3)

    def confidence(self, score: float) -> float:
        return float(special.expit(self.confidence_slope * score + self.confidence_intercept))


class Segmenter(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def point(self) -> OperatingPoint: ...

    def logits(self, scan: Scan) -> Volume:
        """The log odds of lesion, on any grid of about 1 mm."""
        ...
