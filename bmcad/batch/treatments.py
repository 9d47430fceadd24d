"""A table's treatments, as decisions. Those that have left the table are undone."""

from collections.abc import Sequence

from bmcad.cohort.treatment_table import TreatmentRow
from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.pipeline.track import track
from bmcad.review.draft import send
from bmcad.review.reader import Reader
from bmcad.storage import decisions
from bmcad.storage.store import Store
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Kind, Proposal

AUTHOR = "the table of treatments"


def enter_treatments(store: Store, config: Config, patient_id: int, rows: Sequence[TreatmentRow]) -> str | None:
    """Returns why any of the rows could not be entered."""
    with store.read() as transaction:
        if not rows and all(one.author != AUTHOR for one in decisions.of_patient(transaction, patient_id)):
            return None
        course, unsaved = track(store, transaction, config.response, patient_id)
    wanted, problems = {}, []
    for row in rows:
        try:
            proposal = _proposal(course, row)
            wanted[proposal.summary] = proposal
        except BmcadError as error:
            problems.append(not_entered(row, str(error)))
    entered = {one.summary: one for one in course.decisions.of(Kind.TREATMENT) if one.author == AUTHOR}
    proposals = [Reader(course).undo(one.id) for summary, one in entered.items() if summary not in wanted]
    proposals += [proposal for summary, proposal in wanted.items() if summary not in entered]
    with store.write() as transaction:
        unsaved.save(transaction)
        added = {decisions.add(transaction, patient_id, proposal, AUTHOR) for proposal in proposals}
        if added:
            new = [one for one in decisions.of_patient(transaction, patient_id) if one.id in added]
            send(transaction, patient_id, new, AUTHOR)
    return "; ".join(problems) or None


def not_entered(row: TreatmentRow, why: str) -> str:
    return f"row {row.number} of the treatments is not entered: {why}"


def _proposal(course: Course, row: TreatmentRow) -> Proposal:
    lesions = row.lesions
    if lesions is None:
        before = [findings for date, findings in course.time_points.items() if date <= row.date]
        lesions = tuple(lesion.number for findings in before[-1:] for lesion in findings.shown if lesion.counts)
        if not lesions:
            raise BmcadError(f"no exam up to {row.date} shows a lesion, so name those that were treated")
    return Reader(course).treatment(row.therapy, row.date, lesions, row.until, row.dose_gy, row.fractions)
