"""A reader finishes an exam: agrees with its result, or releases it where results are held."""

from collections.abc import Collection, Iterable

from bmcad.errors import BmcadError
from bmcad.review.draft import check_unchanged, draft_of, send
from bmcad.storage import audit, due_reports, exams, outbox, patients, readings, reports
from bmcad.storage.audit import Action
from bmcad.storage.reports import IssuedReport
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.decisions import Decision, Kind
from bmcad.tracking.history import Exam

BEING_UPDATED = "this patient's reports are being brought up to date; try again in a moment"


def changes_findings(draft: Iterable[Decision]) -> bool:
    return any(decision.kind is not Kind.DISMISS for decision in draft)


def agree(store: Store, exam: Exam, revision: int, author: str) -> None:
    """No object is made or sent. Any candidates that were dismissed meanwhile leave the draft, and stand."""
    with store.write() as transaction:
        check_unchanged(transaction, exam.patient_id, revision)
        draft = draft_of(transaction, exam.patient_id)
        if changes_findings(draft):
            raise BmcadError("this patient has a draft; send or discard it first")
        if due_reports.has_new_facts(transaction, exam.patient_id):
            raise BmcadError(BEING_UPDATED)
        if draft:
            send(transaction, exam.patient_id, draft, author)
        readings.mark_reviewed(transaction, exam.id, author)
        audit.record(transaction, author, Action.AGREE, f"exam {exam.id}", exam.patient_id)


def held_reports(transaction: Transaction, patient_id: int) -> list[IssuedReport]:
    exam_ids = exams.keys_of(transaction, patients.get(transaction, patient_id).id)
    return [report for report in reports.of_exams(transaction, exam_ids) if report.is_held]


def release(store: Store, patient_id: int, author: str, seen: Collection[int]) -> tuple[int, int]:
    """Let out those of the held reports that the person saw. Returns how many went, and how many are still held."""
    with store.write() as transaction:
        held = held_reports(transaction, patient_id)
        if due_reports.is_due(transaction, patient_id):
            raise BmcadError(BEING_UPDATED)
        released = [report for report in held if report.id in seen]
        if seen and not released:
            raise BmcadError("what you saw has been released or amended since; look at it again")
        for report in released:
            outbox.release(transaction, report.id, author)
            readings.mark_reviewed(transaction, report.exam_id, author)
            audit.record(transaction, author, Action.RELEASE, f"report {report.id}, exam {report.exam_id}", patient_id)
    return len(released), len(held) - len(released)
