"""Measure and locate each outline in its exam."""

from dataclasses import dataclass

import numpy as np

from bmcad.dicom.source import Source
from bmcad.imaging.measure import measure, on_grid
from bmcad.imaging.places import side_at
from bmcad.imaging.surfaces import Surroundings
from bmcad.imaging.volume import Point, Volume, point
from bmcad.pipeline.annotate import Annotator
from bmcad.rano.model import Size
from bmcad.tracking.outline import Outline

MOST_CONFIDENCE = 0.999
SPARSE_STEP = 4


@dataclass(frozen=True, eq=False)
class Measured:
    outline: Outline
    level_set: Volume


def midline_of(brain: Volume) -> tuple[Point, Point]:
    """The brain's centre, and the direction of the patient's left. `brain` is upright, and zero outside."""
    sparse = brain.crop((slice(None, None, SPARSE_STEP),) * 3)
    centre = sparse.grid.centre_of(sparse.voxels > 0)
    return point(centre), point(brain.grid.axes[:, 2], digits=4)


class Measurer:
    """For the outlines of one exam."""

    def __init__(
        self, source: Source, brain: Volume, midline: tuple[Point, Point], annotator: Annotator | None = None
    ) -> None:
        self.annotator = annotator
        self.source, self.surroundings = source, Surroundings(brain, source.grid)
        self.centre, self.leftwards = midline

    def measure(self, level_set: Volume, confidence: float = 1, kept: bool = True) -> Measured:
        found, grid = measure(level_set), self.source.grid
        _, voxels = on_grid(level_set, grid)
        size = Size(
            long_axis_mm=round(found.long_axis_mm, 1),
            short_axis_mm=round(found.short_axis_mm, 1),
            volume_mm3=max(round(found.volume_mm3), 1),
            slices=int(voxels.any(axis=(1, 2)).sum()),
        )
        nearest_slice = int(np.clip(round(grid.to_index(found.centroid_lps_mm)[0]), 0, grid.shape[0] - 1))
        left_mm = (found.centroid_lps_mm - self.centre) @ self.leftwards
        first, second, third = (point(row, digits=3) for row in found.covariance_mm2)
        outline = Outline(
            size=size,
            centroid_lps_mm=point(found.centroid_lps_mm, digits=1),
            covariance_mm2=(first, second, third),
            long_axis_lps_mm=(point(found.long_axis_lps_mm[0]), point(found.long_axis_lps_mm[1])),
            short_axis_lps_mm=(point(found.short_axis_lps_mm[0]), point(found.short_axis_lps_mm[1])),
            confidence=round(min(confidence, MOST_CONFIDENCE), 3),
            kept=kept,
            image_number=self.source.slices[nearest_slice].shown_number,
            side=side_at(left_mm),
            surface=self.surroundings.surface_of(level_set) if kept else None,
        )
        return Measured(self.annotator.annotated(outline, level_set) if self.annotator else outline, level_set)
