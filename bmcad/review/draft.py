"""Decisions gather in a draft. Sending it makes them count, and the worker then amends the reports.

`revision` is always that of the patient's record as the person was shown it.
"""

from collections.abc import Callable, Collection

from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.pipeline.register import complete_alignments
from bmcad.review.reader import Reader
from bmcad.storage import alignments, audit, corrections, decisions, exams, patients, readings
from bmcad.storage.audit import Action
from bmcad.storage.history import read_history
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Decision, Kind, Proposal


def decide(
    store: Store,
    config: Config,
    patient_id: int,
    author: str,
    propose: Callable[[Reader], Proposal],
    revision: int | None = None,
) -> int | None:
    """Returns the decision's number. Undoing one that was never sent discards it, and returns None."""
    with store.write() as transaction:
        check_unchanged(transaction, patient_id, revision)
        course = Course(read_history(transaction, patient_id), config.response, drafts=True)
        proposal, number = propose(Reader(course)), None
        if undone := [one for one in draft_of(transaction, patient_id) if one.id == proposal.details.undoes]:
            _discard(transaction, patient_id, undone, author)
        else:
            number = decisions.add(transaction, patient_id, proposal, author)
        if proposal.kind is Kind.EXCLUDE or course.decisions.of(Kind.EXCLUDE):
            for alignment in complete_alignments(store, transaction, read_history(transaction, patient_id)):
                alignments.save(transaction, alignment)
    return number


def send_draft(
    store: Store,
    patient_id: int,
    author: str,
    seen: Collection[int] | None = None,
    revision: int | None = None,
    exam_id: int | None = None,
) -> int:
    """Returns how many decisions were sent. `seen` is the draft that the sender was shown, with that exam."""
    with store.write() as transaction:
        check_unchanged(transaction, patient_id, revision)
        draft = _as_seen(transaction, patient_id, seen)
        if not draft:
            raise BmcadError("the draft is empty")
        send(transaction, patient_id, draft, author)
        exam = exams.get(transaction, exam_id) if exam_id else None
        if exam and exam.patient_id == patient_id:
            readings.mark_reviewed(transaction, exam.id, author)
    return len(draft)


def discard_draft(store: Store, patient_id: int, author: str, seen: Collection[int] | None = None) -> None:
    with store.write() as transaction:
        _discard(transaction, patient_id, _as_seen(transaction, patient_id, seen), author)


def check_unchanged(transaction: Transaction, patient_id: int, revision: int | None) -> None:
    if revision not in (patients.get(transaction, patient_id).revision, None):
        raise BmcadError("this patient's results have changed since you opened them; look at them again")


def draft_of(transaction: Transaction, patient_id: int) -> list[Decision]:
    return [decision for decision in decisions.of_patient(transaction, patient_id) if decision.is_draft]


def send(transaction: Transaction, patient_id: int, draft: list[Decision], author: str) -> None:
    decisions.send(transaction, [decision.id for decision in draft], author)
    audit.record(transaction, author, Action.SEND, _listed(draft), patient_id)


def _as_seen(transaction: Transaction, patient_id: int, seen: Collection[int] | None) -> list[Decision]:
    draft = draft_of(transaction, patient_id)
    if seen is not None and set(seen) != {decision.id for decision in draft}:
        raise BmcadError("someone else has changed the draft; look at it again")
    return draft


def _discard(transaction: Transaction, patient_id: int, discarded: list[Decision], author: str) -> None:
    """They stay in the patient's record, and a corrected SEG among them is a proposal again."""
    decisions.discard(transaction, [decision.id for decision in discarded], author)
    if discarded:
        audit.record(transaction, author, Action.DISCARD, _listed(discarded), patient_id)
    for decision in discarded:
        if decision.details.correction_id:
            corrections.settle(transaction, decision.details.correction_id, author=None)


def _listed(draft: list[Decision]) -> str:
    return ", ".join(f"decision {decision.id} by {decision.author}" for decision in draft)
