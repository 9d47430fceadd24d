"""What every lesion model offers, whoever trained it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from bmcad.imaging.volume import Volume
from bmcad.segmentation.preprocess import normalise


@dataclass(frozen=True, eq=False)
class Scan:
    head: Volume
    mask: Volume
    """The probability of brain, on any grid."""
    original: Volume | None = None
    """The head before fine pixels were averaged to about 1 mm."""

    @cached_property
    def brain(self) -> Volume:
        return normalise(self.head, self.mask)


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
