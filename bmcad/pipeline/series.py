"""A study's series, and the order in which to try them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydicom import Dataset

from bmcad.config import SeriesRule
from bmcad.dicom.classify import classify, corrected_dimensions, is_original, wrong_kind
from bmcad.dicom.files import Instance
from bmcad.dicom.header import number, text, time
from bmcad.dicom.series_words import Reading, Verdict
from bmcad.dicom.stack import Component, Stack
from bmcad.errors import BmcadError

THIN_MM = 2.05
MODERATE_MM = 3.05
AXIAL_COSINE = 0.7


class Preference(NamedTuple):
    """Higher is better, and the first difference decides."""

    is_likely: bool
    is_thin: bool
    is_original: bool
    is_moderate: bool
    is_like_the_prior: bool
    says_post_contrast: bool
    thinness: int
    corrected_dimensions: int
    component: Component
    is_axial: bool
    lateness: tuple[str, float, str]

    def advantage_over(self, other: Preference) -> str:
        return next(words for words, own, theirs in zip(ADVANTAGES, self, other, strict=True) if own != theirs)


ADVANTAGES = (
    "has no words against it in its description",
    "has slices of 2 mm or less",
    "is an original, not a reformat",
    "has slices of 3 mm or less",
    "is the kind of sequence that the prior had",
    "says that it is after contrast",
    "has thinner slices",
    "is better corrected for distortion",
    "is the better Dixon image",
    "is axial",
    "is later",
)
"""For each part of a preference."""


@dataclass(eq=False)
class Series:
    instances: list[Instance]
    reading: Reading
    stack: Stack | None = None
    problem: BmcadError | None = None
    """Why it was passed over."""

    @classmethod
    def of(cls, instances: Sequence[Instance], rules: Sequence[SeriesRule]) -> Series:
        """A localizer, a projection or a subtraction that shares the series does not speak for it."""
        plain = [one for one in instances if not wrong_kind(one.header)] or list(instances)
        return cls(plain, classify(plain[0].header, rules))

    @property
    def header(self) -> Dataset:
        return (self.stack.frames[0].instance if self.stack else self.instances[0]).header

    @property
    def uid(self) -> str:
        return text(self.header, "SeriesInstanceUID")

    @property
    def number(self) -> float:
        return number(self.header, "SeriesNumber") or 0

    def preference(self, prior_sequence: str | None) -> Preference:
        header, stack = self.header, self.stack
        step_mm = float(stack.grid.spacing_mm.max()) if stack else number(header, "SliceThickness") or 1
        return Preference(
            is_likely=self.reading.is_likely,
            is_thin=step_mm <= THIN_MM,
            is_original=is_original(header),
            is_moderate=step_mm <= MODERATE_MM,
            is_like_the_prior=text(header, "ScanningSequence") == prior_sequence,
            says_post_contrast=self.reading.verdict is Verdict.POST,
            thinness=-round(step_mm),
            corrected_dimensions=corrected_dimensions(header),
            component=stack.frames[0].component if stack else Component.WHOLE,
            is_axial=stack is not None and bool(abs(stack.grid.axes[2, 0]) > AXIAL_COSINE),
            lateness=(time(header, "AcquisitionTime") or time(header, "SeriesTime"), self.number, self.uid),
        )
