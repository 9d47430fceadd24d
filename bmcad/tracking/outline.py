"""What is measured of one outline in one exam."""

from dataclasses import dataclass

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
