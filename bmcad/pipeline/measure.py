"""From an outline to the facts that are stored about it."""

from collections.abc import Sequence

import numpy as np

from bmcad.dicom.source import Source
from bmcad.imaging.measure import measure, on_grid
from bmcad.imaging.volume import Array, Volume
from bmcad.rano.model import Size, Surface
from bmcad.tracking.findings import Point, Outline

MIDLINE_MM = 4


def point(values: Array, digits: int = 2) -> Point:
    x, y, z = np.round(values, digits).tolist()
    return x, y, z


def measure_outline(
    level_set: Volume,
    confidence: float,
    kept: bool,
    source: Source,
    midline: Sequence[Point],
    surface: Surface | None = None,
) -> Outline:
    found = measure(level_set)
    slices = int(on_grid(level_set, source.grid)[1].any(axis=(1, 2)).sum())
    index = int(np.clip(round(source.grid.to_index(found.centroid_lps_mm)[0]), 0, len(source.slices) - 1))
    leftwards = (found.centroid_lps_mm - midline[0]) @ midline[1]
    first, second, third = (point(row, 3) for row in found.covariance_mm2)
    return Outline(
        size=Size(round(found.long_axis_mm, 1), round(found.short_axis_mm, 1), max(round(found.volume_mm3), 1), slices),
        centroid_lps_mm=point(found.centroid_lps_mm, 1),
        covariance_mm2=(first, second, third),
        long_axis_lps_mm=(point(found.long_axis_lps_mm[0]), point(found.long_axis_lps_mm[1])),
        short_axis_lps_mm=(point(found.short_axis_lps_mm[0]), point(found.short_axis_lps_mm[1])),
        confidence=round(min(confidence, 0.999), 3),
        kept=kept,
        image_number=source.slices[index].shown_number,
        side="near the midline" if abs(leftwards) < MIDLINE_MM else "left" if leftwards > 0 else "right",
        surface=surface,
    )
