"""How a decision names a lesion: by its Tracking UID, and by the places and sizes that the person saw.

Outlines come and go with each reanalysis, model and correction, so a decision never names one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bmcad.imaging.volume import Array, Point, point
from bmcad.rano.criteria import dwarfs
from bmcad.tracking.matching import Distances, Ellipsoid
from bmcad.tracking.outline import Outline

REDRAWN_SLACK_MM = 1.5
"""How far outside the smaller of two outlines of one lesion the other's centre may lie."""


@dataclass(frozen=True)
class Seen:
    """One outline, as it was shown to the person."""

    exam_id: int
    centroid_lps_mm: Point
    covariance_mm2: tuple[Point, Point, Point]
    long_axis_mm: float

    @classmethod
    def of(cls, exam_id: int, outline: Outline) -> Seen:
        return cls(exam_id, outline.centroid_lps_mm, outline.covariance_mm2, outline.size.long_axis_mm)

    def moved(self, matrix: Array) -> Seen:
        ellipsoid = Ellipsoid.of(self).moved(matrix)
        first, second, third = (point(row, 3) for row in ellipsoid.covariance)
        return replace(self, centroid_lps_mm=point(ellipsoid.centre), covariance_mm2=(first, second, third))

    def among(self, outlines: Mapping[int, Outline]) -> list[int]:
        """The keys of those of its exam's outlines that may be it, the likeliest first."""
        between = Distances([Ellipsoid.of(self)], [Ellipsoid.of(outline) for outline in outlines.values()])
        reach_mm = np.minimum(between.row_radius[0], between.column_radius[0]) + REDRAWN_SLACK_MM
        ranked = [
            (not outline.kept, apart_mm, key)
            for (key, outline), apart_mm, limit_mm in zip(outlines.items(), between.apart[0], reach_mm, strict=True)
            if apart_mm <= limit_mm and not dwarfs(outline.size.long_axis_mm, self.long_axis_mm)
        ]
        return [key for *_, key in sorted(ranked)]


@dataclass(frozen=True)
class LesionReference:
    tracking_uid: str
    number: int
    """As it was then. A corrected patient ID can change it."""
    seen: tuple[Seen, ...]
    """The earliest first."""
