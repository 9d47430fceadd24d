"""An exam's report as a PDF, whether or not any destination takes one."""

from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.reporting.pictures.images import Images
from bmcad.storage import audit, exams
from bmcad.storage.history import read_history
from bmcad.storage.store import Store
from bmcad.tracking.course import Course
from bmcad.tracking.history import Exam


def report_as_pdf(store: Store, config: Config, exam: Exam, author: str) -> bytes:
    """With the decisions that were sent, and none from the draft."""
    from bmcad.reporting.document import render_pdf  # Slow to import, and seldom needed.

    with store.read() as transaction:
        course = Course(read_history(transaction, exam.patient_id), config.response)
        if exam.id not in course.findings:
            raise BmcadError("that exam has been taken out of the patient's course, so it has no report to print")
        study, images = exams.study(transaction, exam.id), Images.load(store, transaction, course, exam.id)
    audit.note(store, author, audit.Action.EXPORT, f"the PDF of exam {exam.id}", exam.patient_id)
    return render_pdf(study, course.findings[exam.id], images)
