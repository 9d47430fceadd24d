"""A SEG that came back from a viewer, beside the outlines that it would replace."""

import numpy as np
from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from bmcad.console.images import slice_url
from bmcad.errors import BmcadError
from bmcad.reporting.pictures.lesion_grid import LesionGrid
from bmcad.reporting.pictures.tiles import plane
from bmcad.review import corrections
from bmcad.storage.history import read_course

pages = Blueprint("corrections", __name__, url_prefix="/corrections/<key:correction_id>")
SAME_SITE_MM = 5
TILE_MM, TILE_PIXELS = 64, 256


@pages.get("")
def correction(correction_id: int) -> ResponseReturnValue:
    proposal, exam = corrections.find_correction(g.store, correction_id)
    g.viewings.note(exam.patient_id, f"correction {correction_id}")
    course = read_course(g.store, g.config.response, exam.patient_id, drafts=True)
    try:
        if exam.id not in course.findings:
            raise BmcadError("its exam has left the patient's course")
        level_sets = corrections.read_correction(g.store, proposal, exam)
    except BmcadError as error:
        return render_template("correction.html", proposal=proposal, exam=exam, problem=error)
    findings, axes = course.findings[exam.id], LesionGrid(course).axes[exam.id]
    sites = [level_set.grid.centre_of(level_set.voxels > 0) for level_set in level_sets]
    sites += [
        np.array(one.site_lps_mm)
        for one in findings.shown
        if all(np.linalg.norm(site - one.site_lps_mm) > SAME_SITE_MM for site in sites)
    ]
    outlines = [(key, findings.emphasis(lesion)) for lesion in findings.lesions for key in lesion.outline_keys]
    urls = [slice_url(exam.id, plane(axes, site, TILE_MM, TILE_PIXELS), outlines, correction_id) for site in sites]
    return render_template("correction.html", proposal=proposal, exam=exam, count=len(level_sets), urls=urls)


@pages.post("")
def settle(correction_id: int) -> ResponseReturnValue:
    exam = corrections.settle_correction(g.store, g.config, correction_id, "accept" in request.form, g.user.name)
    return redirect(url_for("patients.patient", patient_id=exam.patient_id, exam=exam.id))
