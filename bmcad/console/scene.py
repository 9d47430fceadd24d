"""What the viewer shows of one exam. Every place is an index on the grid of that exam's own upright pixels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bmcad.console.images import planes_url
from bmcad.console.patches import Patch
from bmcad.imaging.volume import Grid, Point
from bmcad.reporting.pictures.canvas import ROLE_COLOURS
from bmcad.storage import exams
from bmcad.storage.heads import load_pixels
from bmcad.storage.outlines import level_sets
from bmcad.storage.store import Store
from bmcad.tracking.course import Course
from bmcad.tracking.history import Exam
from bmcad.tracking.outline import Outline
from bmcad.tracking.set_aside import weak_candidates

type Json = dict[str, Any]


def viewer_grid(store: Store, exam: Exam) -> Grid:
    assert exam.facts
    return load_pixels(store, exam, exam.facts.viewed_file).levels.grid


class Scene:
    def __init__(self, store: Store, course: Course, exam_id: int, prior_id: int | None) -> None:
        """With no `prior_id` the prior is the one that the report compares with."""
        self.store, self.course, self.exam = store, course, course.exams[exam_id]
        self.grid, self.findings = viewer_grid(store, self.exam), course.findings[exam_id]
        self.priors = course.history.chain(exam_id)[-2::-1]
        self.prior_id = prior_id if prior_id in self.priors else self.findings.previous_exam
        self.candidates = weak_candidates(course, exam_id)
        timeline = course.timeline(exam_id)
        self.rejected = {
            timeline.number_of[key]: outline
            for key, outline in course.outlines(exam_id).items()
            if timeline.number_of.get(key) in timeline.rejected
        }
        """By lesion."""

    def as_json(self) -> Json:
        return {
            "shape": self.grid.shape,
            "spacing": self.grid.spacing_mm.tolist(),
            "imageNumbers": self._image_numbers(),
            "layers": dict(self._layers()),
            "prior": self.prior_id and f"prior-{self.prior_id}",
            "outlines": [*self._lesions(self.exam.id), *self._candidates()],
            "priorOutlines": list(self._lesions(self.prior_id)) if self.prior_id else [],
        }

    def place(self, point_lps_mm: Point) -> list[float]:
        return self.grid.to_index(point_lps_mm).round(3).tolist()

    def _image_numbers(self) -> Json:
        """The axis that the series' slices run along, and the number that the PACS shows for each."""
        with self.store.read() as transaction:
            source = exams.source(transaction, self.exam.id)
        to_source = np.linalg.inv(source.grid.affine) @ self.grid.affine
        axis, middle = int(np.abs(to_source[0, :3]).argmax()), np.array(self.grid.shape) / 2
        steps = np.arange(self.grid.shape[axis]) - middle[axis]
        slices = np.rint(to_source[0] @ [*middle, 1] + steps * to_source[0, axis]).clip(0, len(source.slices) - 1)
        return {"axis": axis, "numbers": [source.slices[int(one)].shown_number for one in slices]}

    def _layers(self) -> Iterator[tuple[str, Json]]:
        facts = self.course.history.facts[self.exam.id]
        yield "exam", self._layer(self.exam, facts.viewed_file, f"This exam, {self.exam.date or 'no date'}")
        for prior in (self.course.exams[key] for key in self.priors):
            file = self.course.history.facts[prior.id].viewed_file
            yield f"prior-{prior.id}", self._layer(prior, file, f"Prior, {prior.date}")
        for series in facts.aligned_series:
            yield series.role, self._layer(self.exam, series.file, series.role[0].upper() + series.role[1:])

    def _layer(self, exam: Exam, file: str, label: str) -> Json:
        is_own_pixels = file == self.course.history.facts[exam.id].pixels_file
        return {
            "label": label if is_own_pixels else f"{label} (1 mm copy)",
            "url": planes_url(exam.id, file, self._grid_in(exam.id)),
            "prior": None if exam.id == self.exam.id else exam.id,
        }

    def _grid_in(self, exam_id: int) -> Grid:
        return self.grid.moved(self.course.history.to_earlier(self.exam.id, exam_id))

    def _lesions(self, exam_id: int) -> Iterator[Json]:
        findings, outlines = self.course.findings[exam_id], self.course.outlines(exam_id)
        lesion_of = {key: lesion for lesion in findings.lesions for key in lesion.outline_keys}
        for key, drawn in self._drawn(exam_id, {key: outlines[key] for key in lesion_of}):
            lesion = lesion_of[key]
            colour = ROLE_COLOURS[findings.emphasis(lesion)]
            yield drawn | {"stop": f"lesion-{lesion.number}", "label": str(lesion.number), "colour": colour}

    def _candidates(self) -> Iterator[Json]:
        for key, drawn in self._drawn(self.exam.id, {one.key: one.outline for one in self.candidates}):
            yield drawn | {"stop": f"candidate-{key}", "colour": ROLE_COLOURS["doubtful"], "isCandidate": True}

    def _drawn(self, exam_id: int, outlines: dict[int, Outline]) -> Iterator[tuple[int, Json]]:
        grid = self._grid_in(exam_id)
        with self.store.read() as transaction:
            found = level_sets(transaction, outlines)
        for key, level_set in found.items():
            if patch := Patch.of(level_set, grid):
                ends = grid.to_index(np.reshape(outlines[key].axes, (4, 3)))
                size = outlines[key].size
                axes = {"ends": ends.round(3).tolist(), "reportedMm": [size.long_axis_mm, size.short_axis_mm]}
                yield key, {"key": key, "patch": patch.model_dump(mode="json"), **axes}
