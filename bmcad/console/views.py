"""Which slices the pages show: the same anatomical plane in every exam."""

from dataclasses import dataclass

import numpy as np

from bmcad.console.images import outlines_of, slice_url
from bmcad.imaging.volume import Array, Grid, apply
from bmcad.reporting.pictures.tiles import close_up_mm, plane
from bmcad.tracking.course import Course
from bmcad.tracking.findings import LesionFinding

CELL_PIXELS, VIEWER_PIXELS, WHOLE_MM = 112, 560, 210
VIEWER_CONTEXT = 1.6
"""The viewer's close-up is this much wider than a cell's."""


@dataclass(frozen=True)
class Cell:
    exam_id: int
    url: str
    lesion: LesionFinding | None
    role: str


def _close_up_mm(observations: dict[int, LesionFinding]) -> float:
    return close_up_mm(max(one.size.long_axis_mm for one in observations.values()))


class Views:
    def __init__(self, course: Course) -> None:
        self.course = course
        self.root: dict[int, int] = {}
        self.from_root: dict[int, Array] = {}
        self.axes: dict[int, Array] = {}
        for exam_id, link in course.history.links.items():
            self.root[exam_id] = self.root[link.prior_id] if link else exam_id
            self.from_root[exam_id] = np.linalg.inv(link.matrix) @ self.from_root[link.prior_id] if link else np.eye(4)
            turn = self.from_root[exam_id][:3, :3]
            self.axes[exam_id] = turn @ course.history.facts[self.root[exam_id]].grid.nearest_upright_axes()
        self.observations: dict[int, dict[int, LesionFinding]] = {}
        """By lesion number, then by exam."""
        for exam_id, findings in course.findings.items():
            for lesion in findings.lesions:
                self.observations.setdefault(lesion.number, {})[exam_id] = lesion

    def grid(self) -> dict[int, list[Cell | None]]:
        """For each lesion, a cell for each exam that is aligned with those that show it."""
        return {
            number: [self._cell(exam_id, observations) for exam_id in self.course.findings]
            for number, observations in sorted(self.observations.items())
        }

    def _is_aligned(self, exam_id: int, observations: dict[int, LesionFinding]) -> bool:
        return self.root[exam_id] == self.root[next(iter(observations))]

    def _cell(self, exam_id: int, observations: dict[int, LesionFinding]) -> Cell | None:
        if not self._is_aligned(exam_id, observations):
            return None
        lesion = observations.get(exam_id)
        role = self.course.findings[exam_id].emphasis(lesion) if lesion else ""
        outlines = [(key, role) for key in lesion.outline_keys] if lesion else []
        view = plane(self.axes[exam_id], self._site(exam_id, observations), _close_up_mm(observations), CELL_PIXELS)
        return Cell(exam_id, slice_url(exam_id, view, outlines), lesion, role)

    def _site(self, exam_id: int, observations: dict[int, LesionFinding]) -> Array:
        known = exam_id if exam_id in observations else next(iter(observations))
        return apply(self.from_root[exam_id] @ np.linalg.inv(self.from_root[known]), observations[known].site_lps_mm)

    def pair(self, exam_id: int, number: int | None, close: bool) -> list[tuple[int, Grid, str, str]]:
        """The exam and its prior, through a lesion if one is named: (exam, view, with outlines, without)."""
        observations = self.observations.get(number or 0)
        axes, width_mm = self.axes[exam_id], float(WHOLE_MM)
        centre = np.array(self.course.history.facts[exam_id].midline[0])
        if observations and self._is_aligned(exam_id, observations):
            site, upwards = self._site(exam_id, observations), axes[:, 0]
            if close:
                centre, width_mm = site, VIEWER_CONTEXT * _close_up_mm(observations)
            else:
                centre = centre + upwards * ((site - centre) @ upwards)
        views = {exam_id: plane(axes, centre, width_mm, VIEWER_PIXELS)}
        if previous := self.course.findings[exam_id].previous_exam:
            views[previous] = views[exam_id].moved(self.course.history.to_earlier(exam_id, previous))
        return [
            (key, view, slice_url(key, view, outlines_of(self.course.findings[key])), slice_url(key, view))
            for key, view in views.items()
        ]
