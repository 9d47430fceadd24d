"""Every threshold of the response assessment. docs/response.md gives the source of each."""

from dataclasses import dataclass
from typing import Literal

MAX_TARGETS = 5
MEASURABLE_MM = 10
MODIFIED_MEASURABLE_MM = 5
MODIFIED_MAX_SLICE_MM = 1.5
MEASURABLE_SHORT_AXIS_MM = 5
MEASURABLE_SLICES = 2
SMALL_TARGET_CHANGE_MM = 3
CONFIRMATION_DAYS = 28
RELIABLE_OUTLINE_CONFIDENCE = 0.1
"""A faint outline with less sets no nadir."""
OUTGROWN_RISE_PERCENT = 20
DWARFING_RATIO = 2


@dataclass(frozen=True)
class Scale:
    """One way to size lesions, with the changes that make a response or a progression."""

    attribute: str
    """Of `Size`."""
    name: str
    unit: str
    response_fall: float
    progression_rise: float
    one_lesion_rise: float


DIAMETER = Scale("long_axis_mm", "Sum of target diameters", "mm", 0.30, 0.20, 5)
VOLUME = Scale("volume_mm3", "Sum of target volumes", "mm3", 0.65, 0.728, 200)


@dataclass(frozen=True)
class Criteria:
    """The choices that RANO-BM leaves open."""

    measurable_mm: Literal["auto", 5, 10] = "auto"
    any_new_lesion_is_progression: bool = False
    equivocal_up_to_mm: float = 5
    small_new_lesions_for_progression: int = 3
    doubtful_below_confidence: float = 0.9
    growth_mm: float = 3
    confirming_growth_mm: float = 2
    non_target_rise_percent: float = 20
    non_target_rise_mm: float = 5
    lesion_rise_percent: float = 20
    lesion_fall_percent: float = 30
    baseline_window_days: int = 14
    only_metastases: bool = False


def reaches(value: float, threshold: float) -> bool:
    """At or over a threshold, whatever floating point makes of 0.7 * 30."""
    return value >= threshold - 1e-9


def rose(before_mm: float, now_mm: float, least_mm: float, least_percent: float) -> bool:
    """By both of the two amounts."""
    return reaches(now_mm - before_mm, max(least_mm, before_mm * least_percent / 100))


def outgrew(long_axis_mm: float, set_aside_mm: float, criteria: Criteria) -> bool:
    """Whether a lesion is too large to be the spot that was rejected, or left out, at another exam."""
    return rose(set_aside_mm, long_axis_mm, criteria.growth_mm, OUTGROWN_RISE_PERCENT)


def dwarfs(long_axis_mm: float, seen_mm: float) -> bool:
    """Whether an outline is too large to be what a reader saw in the same images, drawn another way."""
    return reaches(long_axis_mm, max(DWARFING_RATIO * seen_mm, seen_mm + SMALL_TARGET_CHANGE_MM))


def grew_unequivocally(before_mm: float, now_mm: float, criteria: Criteria) -> bool:
    """As a non-target must, to be progression."""
    return rose(before_mm, now_mm, criteria.non_target_rise_mm, criteria.non_target_rise_percent)
