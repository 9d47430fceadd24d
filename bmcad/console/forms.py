"""A decision, from the form that a reader sent."""

from flask import abort, request
from werkzeug.exceptions import BadRequest

from bmcad.rano.model import ClinicalState, Steroids, Therapy
from bmcad.review.reader import Reader, parse_date
from bmcad.tracking.decisions import Proposal


def proposal_from_form(reader: Reader) -> Proposal:
    form = request.form
    lesions, exam = form.getlist("lesion", int), form.get("exam", type=int) or 0
    if "exam" in form and exam not in reader.course.exams:
        abort(404, "That exam is no longer in this patient's course.")
    try:
        match form["kind"], lesions:
            case "reject", [lesion]:
                return reader.reject(lesion, form.get("why", ""))
            case "confirm", [lesion]:
                return reader.confirm(lesion)
            case "dismiss", _ if exam:
                return reader.dismiss(int(form["candidate"]), exam)
            case "link", [first, second]:
                return reader.link(first, second)
            case "unlink", [lesion] if exam:
                return reader.unlink(lesion, exam)
            case "targets", _ if exam:
                return reader.targets(lesions, exam)
            case "baseline" | "progression" as kind, _ if exam:
                return getattr(reader, kind)(exam)
            case "steroids", _ if exam:
                return reader.steroids(Steroids(form["value"]), exam)
            case "clinical", _ if exam:
                return reader.clinical(ClinicalState(form["value"]), exam)
            case "treatment", _:
                until = parse_date(form["until"]) if form.get("until") else None
                return reader.treatment(Therapy(form["value"]), parse_date(form["date"]), lesions, until, *_dosage())
            case "plan", _:
                date = parse_date(form["date"]) if form.get("date") else None
                was_given = {"given": True, "not given": False}.get(form.get("value", ""))
                return reader.plan(int(form["plan"]), was_given, date, lesions, *_dosage())
            case "exclude", _ if exam:
                return reader.exclude(exam, form.get("why", ""))
            case "metastases", _:
                return reader.metastases()
            case "undo", _:
                return reader.undo(int(form["decision"]))
    except ValueError:
        pass
    raise BadRequest


def _dosage() -> tuple[float | None, int | None]:
    dose, fractions = request.form.get("dose"), request.form.get("fractions")
    return float(dose) if dose else None, int(fractions) if fractions else None
