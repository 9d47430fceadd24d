"""The viewer's page, its scene, and the edits that come back from it."""

from typing import Annotated

import numpy as np
from flask import Blueprint, abort, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field, ValidationError

from bmcad import limits
from bmcad.console.arguments import LARGEST_KEY, analysed_exam, exam_of, key
from bmcad.console.patches import Patch
from bmcad.console.scene import Scene, viewer_grid
from bmcad.console.viewings import viewed_exam
from bmcad.errors import BmcadError
from bmcad.imaging.volume import Grid, point
from bmcad.reporting.report_text import report_text
from bmcad.review.edits import Edit, Editor
from bmcad.review.record import PatientRecord
from bmcad.storage.history import read_history
from bmcad.tracking.outline import axes_from

pages = Blueprint("viewer", __name__, url_prefix="/exams/<key:exam_id>")

type Coordinate = Annotated[float, Field(gt=-1e4, lt=1e4)]
type Place = tuple[Coordinate, Coordinate, Coordinate]
type Key = Annotated[int, Field(ge=0, lt=LARGEST_KEY)]


class EditedOutline(BaseModel):
    key: Key | None = None
    patch: Patch | None = None
    ends: tuple[Place, Place, Place, Place] | None = None

    def on(self, grid: Grid) -> Edit:
        axes = axes_from(grid.to_lps(np.array(self.ends))) if self.ends else None
        return Edit(self.key, self.patch.level_set(grid) if self.patch else None, axes)


class Act(BaseModel):
    """A place to mark, a candidate to accept, or outlines."""

    revision: Key
    place: Place | None = None
    candidate: Key | None = None
    outlines: Annotated[list[EditedOutline], Field(max_length=limits.LESIONS)] = []


@pages.get("")
def exam(exam_id: int) -> ResponseReturnValue:
    """An exam with nothing to view opens on its patient's page."""
    opened = exam_of(exam_id)
    patient_id = opened.patient_id
    with g.store.read() as transaction:
        history = read_history(transaction, patient_id).as_decided(drafts=True)
    if exam_id not in history.facts:
        return redirect(url_for("patients.patient", patient_id=patient_id, exam=exam_id))
    g.viewings.note(patient_id, f"exam {exam_id}")
    return render_template("viewer.html", exam=opened, patient=history.patient)


@pages.get("/scene")
def scene(exam_id: int) -> ResponseReturnValue:
    record = PatientRecord.read(g.store, g.config, viewed_exam(exam_id).patient_id)
    if exam_id not in record.course.findings:
        raise BmcadError("this exam has been taken out of the patient's course")
    shown = Scene(g.store, record.course, exam_id, request.args.get("prior", type=key))
    g.page = url_for(".exam", exam_id=exam_id)
    panel = render_template("viewer_panel.html", record=record, scene=shown, text=report_text(shown.findings))
    return shown.as_json() | {"panel": panel, "revision": record.patient.revision, "csrf": session["csrf"]}


@pages.post("/edit")
def edit(exam_id: int) -> ResponseReturnValue:
    request.max_content_length = limits.EDIT_BYTES
    try:
        act = Act.model_validate_json(request.get_data())
    except ValidationError:
        abort(400)
    edited = analysed_exam(exam_id)
    editor, grid = Editor(g.store, g.config, edited, g.user.name, act.revision), viewer_grid(g.store, edited)
    if act.place:
        return {"decision": editor.mark(point(grid.to_lps(act.place)))}
    if act.candidate:
        return {"decision": editor.accept(act.candidate)}
    return {"decision": editor.redraw([outline.on(grid) for outline in act.outlines])}
