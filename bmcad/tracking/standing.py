"""What has become of a decision. None is ever dropped, so one that no longer applies says why."""

from bmcad.rano.model import naming
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Decision, Kind


def state_of(decision: Decision, course: Course) -> str:
    """One of `discarded`, `draft`, `undone` and `sent`."""
    if decision.discarded_at:
        return "discarded"
    if decision.is_draft:
        return "draft"
    return "sent" if decision in course.decisions.all else "undone"


def remark_on(decision: Decision, course: Course) -> str:
    """Empty while it applies just as it was made."""
    details = decision.details
    if decision not in course.decisions.all:
        return ""
    if details.exam_id and details.exam_id not in course.exams:
        if all(exam.id != details.exam_id for exam in course.history.exams):
            return "No longer applies: its exam is now under another patient ID."
        return "" if decision.kind is Kind.EXCLUDE else "No longer applies: its exam has left the course."
    numbers = {lesion.number: course.number_now(lesion) for lesion in details.lesions}
    remarks = [f"Lesion {then} is now lesion {now}." for then, now in numbers.items() if now and now != then]
    if lost := [then for then, now in numbers.items() if now is None]:
        remarks.append(f"No longer applies to {naming(lost)}: nothing of that size is outlined there now.")
    if decision.kind is Kind.OUTLINE and details.exam_id and _has_given_way(decision, details.exam_id, course):
        remarks.append("No longer applies where a later analysis outlines a far larger lesion.")
    return " ".join(remarks)


def _has_given_way(decision: Decision, exam_id: int, course: Course) -> bool:
    own = [one for one in course.history.outlines_of[exam_id].values() if one.decision_id == decision.id]
    return len(course.timeline(exam_id).outlines.drawn[decision.id]) < len(own)
