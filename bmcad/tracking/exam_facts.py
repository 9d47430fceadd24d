"""What the analysis of one exam established, apart from its outlines."""

from dataclasses import dataclass
from enum import StrEnum

from bmcad.imaging.appearance import Contrast
from bmcad.imaging.volume import Geometry, Point

GIVEN_OUTLINES = "given outlines"
"""In place of a model's name, where the outlines came with the image."""


class Role(StrEnum):
    """What a series is for, beside the post-contrast T1 that was analysed."""

    SECOND_POST_CONTRAST = "second post-contrast T1"
    PRE_CONTRAST = "pre-contrast T1"
    FLAIR = "FLAIR"


@dataclass(frozen=True)
class AlignedSeries:
    role: Role
    series_uid: str
    label: str
    fingerprint: str
    matrix: list[list[float]]
    """From the analysed series' patient coordinates to this one's."""
    file: str
    """Its pixels, on the grid of the exam's stored head."""
    slice_mm: float | None = None


@dataclass(frozen=True, kw_only=True)
class ExamFacts(Geometry):
    """The geometry is the analysed series'."""

    series_uid: str
    series: str
    sequence: str
    why_this_series: str
    fingerprint: str
    model: str
    partial: bool
    midline: tuple[Point, Point]
    """The brain's centre, and the direction of the patient's left."""
    head_file: str
    remeasured_by: tuple[str, ...] = ()
    """The later models that have outlined its stored head, in order."""
    aligned_series: tuple[AlignedSeries, ...] = ()
    places_file: str | None = None
    whole_head_file: str | None = None
    """All that the images show, coarsely, to align a CT with."""
    pixels_file: str | None = None
    """The series' own pixels around the brain, for the viewer."""
    remarks: tuple[str, ...] = ()
    """On how its files were read."""
    contrast_problem: str | None = None
    """Why its pixels may not be a post-contrast T1's."""

    @property
    def lacks_contrast(self) -> bool:
        """Such an exam is analysed only where someone vouches for it."""
        return self.contrast_problem in (Contrast.ABSENT.value, Contrast.NOT_T1.value)

    @property
    def viewed_file(self) -> str:
        """An exam from before format 0004 has only its head."""
        return self.pixels_file or self.head_file

    @property
    def files(self) -> set[str]:
        own = self.head_file, self.places_file, self.whole_head_file, self.pixels_file
        return {*filter(None, own), *(series.file for series in self.aligned_series)}
