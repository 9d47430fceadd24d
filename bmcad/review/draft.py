"""Decisions gather in a draft. Sending it makes them count, and the worker then amends the reports."""

from collections.abc import Callable, Sequence

from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.pipeline.register import complete_alignments
from bmcad.review.reader import Reader
from bmcad.storage import alignments, corrections, decisions
from bmcad.storage.history import read_history
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Decision, Kind, Proposal


def decide(store: Store, config: Config, patient_id: int, author: str, propose: Callable[[Reader], Proposal]) -> None:
    """Undoing a decision that was never sent discards it."""
    with store.write() as transaction:
        course = Course(read_history(transaction, patient_id), config.response, drafts=True)
        proposal = propose(Reader(course))
        if undone := [one for one in _draft(transaction, patient_id) if one.id == proposal.details.undoes]:
            _discard(transaction, undone, author)
        else:
            decisions.add(transaction, patient_id, proposal, author)
        if proposal.kind is Kind.EXCLUDE or course.decisions.of(Kind.EXCLUDE):
            for alignment in complete_alignments(store, transaction, read_history(transaction, patient_id)):
                alignments.save(transaction, alignment)


def send_draft(store: Store, patient_id: int, author: str, seen: Sequence[int] | None = None) -> int:
    """Returns how many decisions were sent. `seen` is the draft that the sender was shown."""
    with store.write() as transaction:
        draft = {decision.id for decision in _draft(transaction, patient_id)}
        if not draft:
            raise BmcadError("the draft is empty")
        if seen is not None and set(seen) != draft:
            raise BmcadError("someone else has changed the draft; look at it again before you send it")
        decisions.send(transaction, draft, author)
    return len(draft)


def discard_draft(store: Store, patient_id: int, author: str) -> None:
    with store.write() as transaction:
        _discard(transaction, _draft(transaction, patient_id), author)


def _draft(transaction: Transaction, patient_id: int) -> list[Decision]:
    return [decision for decision in decisions.of_patient(transaction, patient_id) if decision.is_draft]


def _discard(transaction: Transaction, discarded: list[Decision], author: str) -> None:
    """They stay in the patient's record, and a corrected SEG among them is a proposal again."""
    decisions.discard(transaction, [decision.id for decision in discarded], author)
    for decision in discarded:
        if decision.details.correction_id:
            corrections.settle(transaction, decision.details.correction_id, author=None)
