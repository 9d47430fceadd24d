"""Which slices the pages show: the same anatomical plane in every exam."""

from dataclasses import dataclass

import numpy as np

from bmcad.console.images import outlines_of, slice_url
from bmcad.imaging.volume import Array, Grid, apply
from bmcad.reporting.pictures.tiles import close_up_mm, plane
from bmcad.tracking.course import Course
from bmcad.tracking.findings import LesionFinding

CELL_PIXELS, VIEWER_PIXELS, WHOLE_MM = 112, 560, 210


@dataclass(frozen=True)
class Cell:
    exam_id: int
    url: str
    lesion: LesionFinding | None
    role: str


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

    def grid(self) -> dict[int, list[Cell | None]]:
        """For each lesion, a cell for each exam that is aligned with those that show it."""
        found: dict[int, dict[int, LesionFinding]] = {}
        for exam_id, findings in self.course.findings.items():
            for lesion in findings.lesions:
                found.setdefault(lesion.number, {})[exam_id] = lesion
        return {
            number: [self._cell(exam_id, found[number]) for exam_id in self.course.findings] for number in sorted(found)
        }

    def _cell(self, exam_id: int, observations: dict[int, LesionFinding]) -> Cell | None:
        if self.root[exam_id] != self.root[next(iter(observations))]:
            return None
        lesion = observations.get(exam_id)
        role = self.course.findings[exam_id].role(lesion) if lesion else ""
        width_mm = close_up_mm(max(one.size.long_axis_mm for one in observations.values()))
        view = plane(self.axes[exam_id], self._site(exam_id, observations), width_mm, CELL_PIXELS)
        return Cell(
            exam_id,
            slice_url(exam_id, view, [(key, role) for key in lesion.outline_keys] if lesion else []),
            lesion,
            role,
        )

    def _site(self, exam_id: int, observations: dict[int, LesionFinding]) -> Array:
        known = exam_id if exam_id in observations else next(iter(observations))
        if known == exam_id:
            return np.array(observations[known].site_lps_mm)
        return apply(self.from_root[exam_id] @ np.linalg.inv(self.from_root[known]), observations[known].site_lps_mm)

    def pair(self, exam_id: int, number: int | None, close: bool) -> list[tuple[int, Grid, str, str]]:
        """The exam and its prior, through a lesion if one is named: (exam, view, with outlines, without)."""
        observations = {
            key: one
            for key, findings in self.course.findings.items()
            for one in findings.lesions
            if one.number == number
        }
        axes, centre, width_mm = (
            self.axes[exam_id],
            np.array(self.course.history.facts[exam_id].midline[0]),
            float(WHOLE_MM),
        )
        if observations and self.root[next(iter(observations))] == self.root[exam_id]:
            site = self._site(exam_id, observations)
            centre = site if close else centre + axes[:, 0] * ((site - centre) @ axes[:, 0])
            width_mm = (
                1.6 * close_up_mm(max(one.size.long_axis_mm for one in observations.values())) if close else width_mm
            )
        views = {exam_id: plane(axes, centre, width_mm, VIEWER_PIXELS)}
        if link := self.course.history.links[exam_id]:
            views[link.prior_id] = views[exam_id].moved(np.array(link.matrix))
        return [
            (key, view, slice_url(key, view, outlines_of(self.course.findings[key])), slice_url(key, view))
            for key, view in views.items()
        ]
