"""What every lesion model offers, whoever trained it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from bmcad.imaging.volume import Volume
from bmcad.segmentation.preprocess import SPACING_MM, normalise, working_grid


@dataclass(frozen=True, eq=False)
class Scan:
    head: Volume
    mask: Volume
    """The probability of brain, on any grid."""
    original: Volume | None = None
    """The head before fine pixels were averaged to about 1 mm."""

    @classmethod
    def stripped(cls, image: Volume) -> "Scan":
        """An image that is zero outside the brain."""
        return cls(image, image.with_voxels(image.voxels > 0))

    @cached_property
    def box(self) -> Volume:
        """The head around the brain, at 1 mm."""
        return self.head.binned(SPACING_MM).resample(working_grid(self.head.grid, self.mask))

    @cached_property
    def brain(self) -> Volume:
        return normalise(self.box, self.mask)


class OperatingPoint(BaseModel):
    """A lesion is outlined at logit 0, then kept or dropped by its peak logit."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    keep_logit: float = 0
    second_look_logit: float = -2
    confidence_slope: float = 1
    confidence_intercept: float = 0

    def confidence(self, peak_logit: float) -> float:
        return float(
            1 / (1 + np.exp(-np.clip(self.confidence_slope * peak_logit + self.confidence_intercept, -30, 30)))
        )


class Segmenter(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def point(self) -> OperatingPoint: ...

    def logits(self, scan: Scan) -> Volume:
        """The log odds of lesion, on any grid of about 1 mm."""
        ...
