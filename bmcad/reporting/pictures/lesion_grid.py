"""Each lesion at each exam, in the same anatomical plane."""

from dataclasses import dataclass

import numpy as np

from bmcad.imaging.volume import Array, Grid, apply
from bmcad.reporting.pictures.tiles import close_up_mm, plane
from bmcad.tracking.course import Course
from bmcad.tracking.findings import Findings, LesionFinding
from bmcad.tracking.outline import Outline

CELL_PIXELS = 112


@dataclass(frozen=True)
class Cell:
    exam_id: int
    view: Grid
    lesion: LesionFinding | None
    role: str

    @property
    def outlines(self) -> list[tuple[int, str]]:
        return [(key, self.role) for key in self.lesion.outline_keys] if self.lesion else []


def _close_up_mm(observations: dict[int, LesionFinding]) -> float:
    return close_up_mm(max(one.size.long_axis_mm for one in observations.values()))


class LesionGrid:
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

    def rows(self, findings: Findings | None) -> dict[int, list[Cell | None]]:
        """By lesion, the most urgent in those findings first: a cell for each aligned exam, the newest first."""
        urgent = [lesion.number for lesion in findings.by_urgency] if findings else []
        return {
            number: [self._cell(exam_id, self.observations[number]) for exam_id in reversed(self.course.findings)]
            for number in dict.fromkeys([*urgent, *sorted(self.observations)])
        }

    def view_of(self, exam_id: int, outline: Outline) -> Grid:
        width_mm = close_up_mm(outline.size.long_axis_mm)
        return plane(self.axes[exam_id], outline.centroid_lps_mm, width_mm, CELL_PIXELS)

    def _is_aligned(self, exam_id: int, observations: dict[int, LesionFinding]) -> bool:
        return self.root[exam_id] == self.root[next(iter(observations))]

    def _cell(self, exam_id: int, observations: dict[int, LesionFinding]) -> Cell | None:
        if not self._is_aligned(exam_id, observations):
            return None
        lesion = observations.get(exam_id)
        role = self.course.findings[exam_id].emphasis(lesion) if lesion else ""
        view = plane(self.axes[exam_id], self._site(exam_id, observations), _close_up_mm(observations), CELL_PIXELS)
        return Cell(exam_id, view, lesion, role)

    def _site(self, exam_id: int, observations: dict[int, LesionFinding]) -> Array:
        known = exam_id if exam_id in observations else next(iter(observations))
        return apply(self.from_root[exam_id] @ np.linalg.inv(self.from_root[known]), observations[known].site_lps_mm)
