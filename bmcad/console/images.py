"""Pictures. A slice's address holds its whole geometry, so drawing one derives nothing."""

import io
from collections.abc import Iterable

import numpy as np
from flask import Blueprint, Response, abort, g, request, url_for
from PIL import Image

from bmcad.imaging.volume import Array, Grid
from bmcad.reporting.pictures.canvas import ROLE_COLOURS
from bmcad.reporting.pictures.curve import draw_curve
from bmcad.reporting.pictures.tiles import tile
from bmcad.review.corrections import find_correction, read_correction
from bmcad.storage import exams
from bmcad.storage.heads import load_head
from bmcad.storage.history import read_course
from bmcad.storage.outlines import level_sets
from bmcad.tracking.findings import Findings
from bmcad.tracking.history import Exam

pages = Blueprint("images", __name__)
MAX_PIXELS = 800


def slice_url(exam_id: int, view: Grid, outlines: Iterable[tuple[int, str]] = (), correction: int | None = None) -> str:
    """`outlines` are (key, role). Adding `&step=N` moves the slice N mm upwards."""
    numbers = "_".join(f"{value:.5f}" for value in view.affine[:3].ravel())
    drawn = "_".join(f"{key}.{role}" for key, role in outlines)
    return url_for(
        "images.slice_png", exam_id=exam_id, view=numbers, pixels=view.shape[1], outlines=drawn, correction=correction
    )


def outlines_of(findings: Findings) -> list[tuple[int, str]]:
    return [(key, findings.emphasis(lesion)) for lesion in findings.lesions for key in lesion.outline_keys]


def requested_view() -> Grid:
    try:
        affine: Array = np.array(request.values["view"].split("_"), float).reshape(3, 4)
        pixels, step = int(request.values["pixels"]), float(request.values.get("step", 0))
    except ValueError:
        abort(400)
    if not (
        16 <= pixels <= MAX_PIXELS
        and np.abs([*affine.ravel(), step]).max() < 1e5
        and abs(np.linalg.det(affine[:, :3])) > 1e-6
    ):
        abort(400)
    return Grid.build(
        (1, pixels, pixels), affine[:, :3], affine[:, 3] + step * affine[:, 0] / np.linalg.norm(affine[:, 0])
    )


def analysed_exam(exam_id: int) -> Exam:
    with g.store.read() as transaction:
        exam = exams.get(transaction, exam_id)
    return exam if exam and exam.facts else abort(404)


@pages.get("/exams/<int(max=9999999999):exam_id>/slice.png")
def slice_png(exam_id: int) -> Response:
    exam, view = analysed_exam(exam_id), requested_view()
    drawn = [part.partition(".") for part in request.args.get("outlines", "").split("_")]
    roles = {int(key): role for key, _, role in drawn if key.isdecimal() and len(key) < 12 and role in ROLE_COLOURS}
    with g.store.read() as transaction:
        outlines = [(level_set, ROLE_COLOURS[roles[key]]) for key, level_set in level_sets(transaction, roles).items()]
    if correction_id := request.args.get("correction", type=int):
        proposed = read_correction(g.store, *find_correction(g.store, correction_id))
        outlines += [(level_set, ROLE_COLOURS["equivocal"]) for level_set in proposed]
    return _png(tile(load_head(g.store, exam).levels, view, outlines, sides=view.shape[1] > 200))


@pages.get("/patients/<int(max=9999999999):patient_id>/curve.png")
def curve_png(patient_id: int) -> Response:
    course = read_course(g.store, g.config.response, patient_id, drafts=True)
    return _png(draw_curve(course.findings[course.exam_named(None)], 640, 340))


def _png(image: Image.Image) -> Response:
    encoded = io.BytesIO()
    image.save(encoded, "PNG", compress_level=1)
    return Response(encoded.getvalue(), mimetype="image/png")
