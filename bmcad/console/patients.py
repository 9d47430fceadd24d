"""A patient's page, and its forms."""

from dataclasses import asdict
from urllib.parse import quote

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from bmcad.console.arguments import key, this_page, wants_json
from bmcad.console.forms import proposal_from_form
from bmcad.rano.model import ClinicalState, Steroids, Therapy
from bmcad.reporting.pictures.lesion_grid import LesionGrid
from bmcad.reporting.report_text import report_text
from bmcad.reporting.words import number_of
from bmcad.review import sign_off
from bmcad.review.arrival import versions
from bmcad.review.draft import decide, discard_draft, send_draft
from bmcad.review.identity import join_records, separate_records
from bmcad.review.record import PatientRecord, sending_update
from bmcad.tracking.history import Exam
from bmcad.tracking.set_aside import rejected_lesions
from bmcad.tracking.standing import remark_on, state_of

pages = Blueprint("patients", __name__, url_prefix="/patients/<key:patient_id>")


@pages.app_template_global()
def viewer_link(exam: Exam) -> str | None:
    link = g.config.console.viewer_url
    for name, value in {"study_uid": exam.study_uid, "accession": exam.accession}.items():
        link = link and link.replace(f"{{{name}}}", quote(value, safe=""))
    return link


@pages.get("")
def patient(patient_id: int) -> ResponseReturnValue:
    """With `exam`, that exam's result is on top, else the latest. With `after`, it says how later reports fare."""
    record, after = PatientRecord.read(g.store, g.config, patient_id), request.args.get("after", type=key)
    g.viewings.note(patient_id, "course")
    course, by_key = record.course, {exam.id: exam for exam in record.course.history.exams}
    exam = by_key.get(request.args.get("exam", 0, type=key)) or by_key.get(next(reversed(course.exams or by_key), 0))
    findings, grid = course.findings.get(exam.id) if exam else None, LesionGrid(course)
    return render_template(
        "patient.html",
        record=record,
        course=course,
        patient=record.patient,
        exam=exam,
        findings=findings,
        text=findings and report_text(findings),
        grid=grid.rows(findings),
        rejected=[(one, grid.view_of(one.exam_id, one.outline)) for one in rejected_lesions(course)],
        versions=versions(record.reports),
        update=None if after is None else sending_update(g.store, patient_id, after),
        decisions=[(one, state_of(one, course), remark_on(one, course)) for one in course.history.decisions],
        choices={"therapy": list(Therapy), "steroids": list(Steroids), "clinical": list(ClinicalState)},
    )


@pages.get("/update")
def update(patient_id: int) -> ResponseReturnValue:
    return asdict(sending_update(g.store, patient_id, request.args.get("after", 0, type=key)))


@pages.post("/decide")
def add_to_draft(patient_id: int) -> ResponseReturnValue:
    revision = request.form.get("revision", type=key)
    number = decide(g.store, g.config, patient_id, g.user.name, proposal_from_form, revision)
    return {"decision": number} if wants_json() else redirect(this_page())


@pages.post("/discard")
def discard(patient_id: int) -> ResponseReturnValue:
    discard_draft(g.store, patient_id, g.user.name, request.form.getlist("seen", key))
    flash("The draft is discarded. Its decisions stay on the record.")
    return redirect(this_page())


@pages.post("/send")
def send(patient_id: int) -> ResponseReturnValue:
    revision, exam_id, after = (request.form.get(name, type=key) for name in ("revision", "exam", "after"))
    send_draft(g.store, patient_id, g.user.name, request.form.getlist("seen", key), revision, exam_id)
    return redirect(url_for(".patient", patient_id=patient_id, exam=exam_id, after=after or 0))


@pages.post("/release")
def release(patient_id: int) -> ResponseReturnValue:
    seen, exam_id = request.form.getlist("seen", key), request.form.get("exam", type=key)
    _, still_held = sign_off.release(g.store, patient_id, g.user.name, seen)
    if still_held:
        flash(f"Still held: {number_of(still_held, 'other report')}, which you had not been shown.", "draft")
        exam_id = None
    return redirect(url_for(".patient", patient_id=patient_id, exam=exam_id, after=min(seen) - 1 if seen else None))


@pages.post("/<any(join, separate):action>/<key:other_id>")
def identify(patient_id: int, action: str, other_id: int) -> ResponseReturnValue:
    if action == "join":
        patient_id = join_records(g.store, patient_id, other_id, g.user.name)
    else:
        separate_records(g.store, patient_id, other_id, g.user.name)
    flash("Recorded. The node amends each report that this changes.")
    return redirect(url_for(".patient", patient_id=patient_id))
