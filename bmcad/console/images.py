"""Pictures. A slice's address holds its whole geometry, so drawing one derives nothing."""

import io
from collections.abc import Iterable

import numpy as np
from flask import Blueprint, Response, abort, g, request, url_for
from PIL import Image

from bmcad import limits
from bmcad.console.arguments import analysed_exam, key
from bmcad.console.viewings import viewed_exam
from bmcad.errors import BmcadError
from bmcad.imaging.planes import plane_of
from bmcad.imaging.volume import Grid
from bmcad.reporting.pictures.canvas import ROLE_COLOURS
from bmcad.reporting.pictures.curve import draw_curve, draw_lesion_curves
from bmcad.reporting.pictures.tiles import tile
from bmcad.review.corrections import find_correction, read_correction
from bmcad.review.printing import report_as_pdf
from bmcad.storage.heads import load_head, load_pixels
from bmcad.storage.history import read_course
from bmcad.storage.outlines import level_sets

pages = Blueprint("images", __name__, url_prefix="/exams/<key:exam_id>")
MOST_TILE_PIXELS, MOST_PLANE_PIXELS = 800**2, 2048**2
FARTHEST_MM = 1e5
CHART_PIXELS = (600, 300)


@pages.app_template_global()
def slice_url(exam_id: int, view: Grid, outlines: Iterable[tuple[int, str]] = (), correction: int | None = None) -> str:
    """`outlines` are (key, role)."""
    drawn = "_".join(f"{key}.{role}" for key, role in outlines)
    return url_for("images.slice_png", exam_id=exam_id, grid=_as_text(view, 5), outlines=drawn, correction=correction)


def planes_url(exam_id: int, file: str, grid: Grid) -> str:
    """One of an exam's files on a grid in its coordinates. `&axis=A&index=N` picks a plane."""
    return url_for("images.plane", exam_id=exam_id, file=file, grid=_as_text(grid, 9))


def _as_text(grid: Grid, digits: int) -> str:
    return "_".join([*map(str, grid.shape), *(f"{value:.{digits}f}" for value in grid.affine[:3].ravel())])


def _requested_grid() -> Grid:
    try:
        numbers = np.array(request.args["grid"].split("_"), float)
        shape, affine = numbers[:3], numbers[3:].reshape(3, 4)
    except ValueError:
        abort(400)
    is_sound = np.abs(numbers).max() < FARTHEST_MM and abs(np.linalg.det(affine[:, :3])) > 1e-6
    if not (is_sound and shape.min() >= 1 and shape.prod() <= limits.SERIES_VOXELS):
        abort(400)
    return Grid.build(shape, affine[:, :3], affine[:, 3])


@pages.get("/slice.png")
def slice_png(exam_id: int) -> Response:
    exam, view = viewed_exam(exam_id), _requested_grid()
    if np.prod(view.shape) > MOST_TILE_PIXELS:
        abort(400)
    drawn = [part.partition(".") for part in request.args.get("outlines", "").split("_")]
    roles = {int(key): role for key, _, role in drawn if key.isdecimal() and len(key) < 12 and role in ROLE_COLOURS}
    with g.store.read() as transaction:
        outlines = [(level_set, ROLE_COLOURS[roles[key]]) for key, level_set in level_sets(transaction, roles).items()]
    if correction_id := request.args.get("correction", type=key):
        proposed = read_correction(g.store, *find_correction(g.store, correction_id))
        outlines += [(level_set, ROLE_COLOURS["equivocal"]) for level_set in proposed]
    return _png(tile(load_head(g.store, exam).levels, view, outlines, sides=view.shape[1] > 200))


@pages.get("/plane")
def plane(exam_id: int) -> Response:
    """Row by row, as 16-bit little-endian numbers. A header gives the brain's median."""
    exam, grid, file = viewed_exam(exam_id), _requested_grid(), request.args["file"]
    assert exam.facts
    axis, index = (request.args.get(name, -1, type=key) for name in ("axis", "index"))
    if not (0 <= axis < 3 and 0 <= index < grid.shape[axis]):
        abort(400)
    if np.prod(grid.shape) > MOST_PLANE_PIXELS * grid.shape[axis]:
        abort(400)
    if file not in (exam.facts.viewed_file, *(series.file for series in exam.facts.aligned_series)):
        raise BmcadError("that exam has been analysed again; open it again")
    pixels = load_pixels(g.store, exam, file)
    content = plane_of(pixels.levels, grid, axis, index).astype("<u2").tobytes()
    return Response(content, mimetype="application/octet-stream", headers={"X-Median": str(pixels.median)})


@pages.get("/<any(sum, lesions):curve>.png")
def curve_png(exam_id: int, curve: str) -> Response:
    course = read_course(g.store, g.config.response, viewed_exam(exam_id).patient_id, drafts=True)
    draw = draw_curve if curve == "sum" else draw_lesion_curves
    return _png(draw(course.findings.get(exam_id) or abort(404), *CHART_PIXELS))


@pages.get("/report.pdf")
def report_pdf(exam_id: int) -> Response:
    return Response(report_as_pdf(g.store, g.config, analysed_exam(exam_id), g.user.name), mimetype="application/pdf")


def _png(image: Image.Image) -> Response:
    encoded = io.BytesIO()
    image.save(encoded, "PNG", compress_level=1)
    return Response(encoded.getvalue(), mimetype="image/png")
