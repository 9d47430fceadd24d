"""The readers' pages: the worklist, a patient's course, the viewer, and their forms."""

from urllib.parse import quote

import numpy as np
from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from bmcad.console.forms import proposal_from_form
from bmcad.console.images import analysed_exam, outlines_of, requested_view, slice_url
from bmcad.console.views import Views
from bmcad.errors import BmcadError
from bmcad.imaging.volume import point
from bmcad.rano.model import ClinicalState, Steroids, Therapy
from bmcad.reporting.pictures.tiles import plane
from bmcad.reporting.words import number_of
from bmcad.review import corrections
from bmcad.review.draft import decide, discard_draft, send_draft
from bmcad.review.identity import join_records, separate_records
from bmcad.review.outlining import add_missed_lesion
from bmcad.review.release import release
from bmcad.review.worklist import worklist
from bmcad.storage.corrections import proposals
from bmcad.storage.history import read_course, read_history
from bmcad.storage.joins import decisions_on
from bmcad.storage.patients import joined_with
from bmcad.storage.reports import of_exams as reports_of
from bmcad.tracking.course import Course
from bmcad.tracking.history import Exam
from bmcad.tracking.standing import remark_on, state_of

pages = Blueprint("patients", __name__)
SAME_SITE_MM = 5
TILE_MM, TILE_PIXELS = 64, 256
PATIENT, EXAM, CORRECTION = (f"/{name}s/<int(max=9999999999):{name}_id>" for name in ("patient", "exam", "correction"))


@pages.app_template_global()
def viewer_link(exam: Exam) -> str | None:
    link = g.config.console.viewer_url
    for name, value in {"study_uid": exam.study_uid, "accession": exam.accession}.items():
        link = link and link.replace(f"{{{name}}}", quote(value, safe=""))
    return link


@pages.get("/")
def exams() -> ResponseReturnValue:
    search, page = request.args.get("q", "").strip()[:64], min(max(request.args.get("page", 0, type=int), 0), 10**6)
    rows, more = worklist(g.store, search, page)
    return render_template("worklist.html", rows=rows, more=more, search=search, page=page)


@pages.get(PATIENT)
def patient(patient_id: int) -> ResponseReturnValue:
    with g.store.read() as transaction:
        history = read_history(transaction, patient_id)
        reports = reports_of(transaction, [exam.id for exam in history.exams])
        course = Course(history, g.config.response, drafts=True)
        waiting = proposals(transaction, course.exams)
        joined, on_identity = joined_with(transaction, patient_id), decisions_on(transaction, patient_id)
    return render_template(
        "patient.html",
        course=course,
        patient=history.patient,
        grid=Views(course).grid(),
        draft=[decision for decision in history.decisions if decision.is_draft],
        decisions=[(one, state_of(one, course), remark_on(one, course)) for one in history.decisions],
        sent={report.exam_id: report.result for report in reports},
        released=[report for report in reports if report.released_by],
        held=sum(report.is_held for report in reports),
        proposals=waiting,
        joined=joined,
        on_identity=on_identity,
        choices={"therapy": list(Therapy), "steroids": list(Steroids), "clinical": list(ClinicalState)},
    )


@pages.get(EXAM)
def viewer(exam_id: int) -> ResponseReturnValue:
    exam, number, close = analysed_exam(exam_id), request.args.get("lesion", type=int), "whole" not in request.args
    course = read_course(g.store, g.config.response, exam.patient_id, drafts=True)
    if exam_id not in course.findings:
        return redirect(url_for(".patient", patient_id=exam.patient_id))
    lesion = next((one for one in course.findings[exam_id].lesions if one.number == number), None)
    panes = Views(course).pair(exam_id, number, close)
    return render_template(
        "viewer.html", course=course, exam=exam, number=number, lesion=lesion, close=close, panes=panes
    )


@pages.post(f"{PATIENT}/<any(decide, send, discard, release):action>")
def act(patient_id: int, action: str) -> ResponseReturnValue:
    try:
        if action == "decide":
            decide(g.store, g.config, patient_id, g.user.name, proposal_from_form)
        elif action == "discard":
            discard_draft(g.store, patient_id, g.user.name)
        elif action == "send":
            send_draft(g.store, patient_id, g.user.name, request.form.getlist("seen", int))
            flash("Sent. The node amends each report that this changes.")
        else:
            flash(f"Released {number_of(release(g.store, patient_id, g.user.name), 'report')}.")
    except BmcadError as error:
        flash(f"Not done: {error}.", "problem")
    return redirect(url_for(".patient", patient_id=patient_id))


@pages.post(f"{PATIENT}/<any(join, separate):action>/<int(max=9999999999):other_id>")
def identify(patient_id: int, action: str, other_id: int) -> ResponseReturnValue:
    if action == "join":
        patient_id = join_records(g.store, patient_id, other_id, g.user.name)
    else:
        separate_records(g.store, patient_id, other_id, g.user.name)
    flash("Recorded. The node amends each report that this changes.")
    return redirect(url_for(".patient", patient_id=patient_id))


@pages.post(f"{EXAM}/add")
def add_lesion(exam_id: int) -> ResponseReturnValue:
    exam, view = analysed_exam(exam_id), requested_view()
    row, column = (request.form.get(name, -1.0, type=float) for name in ("row", "column"))
    if not (0 <= row <= 1 and 0 <= column <= 1):
        abort(400)
    place = point(view.to_lps([0, row * view.shape[1] - 0.5, column * view.shape[2] - 0.5]))
    add_missed_lesion(g.store, g.config, exam, place, g.user.name)
    return redirect(url_for(".patient", patient_id=exam.patient_id))


@pages.get(CORRECTION)
def correction(correction_id: int) -> ResponseReturnValue:
    proposal, exam = corrections.find_correction(g.store, correction_id)
    try:
        level_sets = corrections.read_correction(g.store, proposal, exam)
    except BmcadError as error:
        return render_template("correction.html", proposal=proposal, exam=exam, problem=error)
    course = read_course(g.store, g.config.response, exam.patient_id, drafts=True)
    findings, axes = course.findings[exam.id], Views(course).axes[exam.id]
    sites = [level_set.grid.to_lps(np.argwhere(level_set.voxels > 0).mean(0)) for level_set in level_sets]
    sites += [
        np.array(one.site_lps_mm)
        for one in findings.shown
        if all(np.linalg.norm(site - one.site_lps_mm) > SAME_SITE_MM for site in sites)
    ]
    urls = [
        slice_url(exam.id, plane(axes, site, TILE_MM, TILE_PIXELS), outlines_of(findings), correction_id)
        for site in sites
    ]
    return render_template("correction.html", proposal=proposal, exam=exam, count=len(level_sets), urls=urls)


@pages.post(CORRECTION)
def settle_correction(correction_id: int) -> ResponseReturnValue:
    exam = corrections.settle_correction(g.store, g.config, correction_id, "accept" in request.form, g.user.name)
    return redirect(url_for(".patient", patient_id=exam.patient_id))
