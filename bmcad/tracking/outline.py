"""What is measured of one outline in one exam."""

import math
from dataclasses import dataclass, replace

from bmcad.imaging.places import Place
from bmcad.imaging.volume import Array, Point, point
from bmcad.rano.model import Size, Surface

type Axis = tuple[Point, Point]


def axes_from(ends_lps_mm: Array) -> tuple[Axis, Axis]:
    """From four points: the ends of one axis, and then of the other."""
    first, second, third, fourth = map(point, ends_lps_mm.reshape(4, 3))
    return (first, second), (third, fourth)


@dataclass(frozen=True)
class Outline:
    """In its exam's patient coordinates."""

    size: Size
    centroid_lps_mm: Point
    covariance_mm2: tuple[Point, Point, Point]
    long_axis_lps_mm: Axis
    short_axis_lps_mm: Axis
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
    axes_by_reader: bool = False

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return self.long_axis_lps_mm, self.short_axis_lps_mm

    def with_axes(self, axes: tuple[Axis, Axis]) -> Outline:
        """As a reader placed them. The longer of the two is the long axis."""
        short, long = sorted(axes, key=lambda ends: math.dist(*ends))
        size = replace(self.size, long_axis_mm=round(math.dist(*long), 1), short_axis_mm=round(math.dist(*short), 1))
        return replace(self, size=size, long_axis_lps_mm=long, short_axis_lps_mm=short, axes_by_reader=True)
