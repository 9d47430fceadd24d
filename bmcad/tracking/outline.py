"""What is measured of one outline in one exam."""

from dataclasses import dataclass

from bmcad.imaging.places import Place
from bmcad.imaging.volume import Point
from bmcad.rano.model import Size, Surface


@dataclass(frozen=True)
class Outline:
    """In its exam's patient coordinates."""

    size: Size
    centroid_lps_mm: Point
    covariance_mm2: tuple[Point, Point, Point]
    long_axis_lps_mm: tuple[Point, Point]
    short_axis_lps_mm: tuple[Point, Point]
    confidence: float
    kept: bool
    """False for a weak candidate, which counts only where a lesion is already known."""
    image_number: int
    side: str
    surface: Surface | None = None
    place: Place | None = None
    bright_before_contrast: bool | None = None
    """None without a pre-contrast T1 that could show it."""
    second_opinion: float | None = None
    """Of a doubtful lesion: the model's confidence in a second post-contrast series, or 0 where that shows nothing."""
