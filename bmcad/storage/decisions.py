"""What people entered. Only erasing a patient deletes any of it.

A decision about a lesion or an exam holds for whoever has that exam. One about the patient as a whole goes with most
of the exams that they had then: so it follows a merged ID, and stays behind when one misfiled exam leaves.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable

from sqlalchemy import ColumnElement, select, update

from bmcad.storage import audit, due_reports, patients
from bmcad.storage.audit import Action
from bmcad.storage.encoding import from_json, to_json
from bmcad.storage.store import Transaction
from bmcad.storage.tables import DecisionExamRow, DecisionRow, ExamRow, PatientRow
from bmcad.tracking.decisions import Decision, Details, Kind, Proposal
from bmcad.tracking.references import Seen


def of_patient(transaction: Transaction, patient_id: int) -> list[Decision]:
    about_their_exams = select(DecisionExamRow.decision_id).filter_by(is_about_exam=True).join(ExamRow)
    theirs = (DecisionRow.patient_id == patient_id) | DecisionRow.id.in_(
        about_their_exams.where(ExamRow.patient_id == patient_id)
    )
    return [
        Decision(
            kind=Kind(row.kind),
            summary=row.summary,
            details=from_json(Details, row.details),
            id=row.id,
            author=row.author,
            made_at=row.made_at,
            sent_by=row.sent_by,
            sent_at=row.sent_at,
            discarded_by=row.discarded_by,
            discarded_at=row.discarded_at,
        )
        for row in transaction.scalars(select(DecisionRow).where(theirs).order_by(DecisionRow.id))
    ]


def patients_with_any(transaction: Transaction) -> list[int]:
    return sorted(set(transaction.scalars(select(ExamRow.patient_id).join(DecisionExamRow))))


def add(transaction: Transaction, patient_id: int, proposal: Proposal, author: str) -> int:
    """Put it in the draft, and return its number. An undo goes wherever the decision that it undoes goes."""
    details = proposal.details
    row = DecisionRow(
        patient_id=patient_id, kind=proposal.kind, details=to_json(details), summary=proposal.summary, author=author
    )
    if details.undoes:
        row.patient_id = transaction.get_one(DecisionRow, details.undoes).patient_id
        undone = transaction.scalars(select(DecisionExamRow).filter_by(decision_id=details.undoes))
        ties = {tie.exam_id: tie.is_about_exam for tie in undone}
    elif details.exam_ids:
        ties = dict.fromkeys(details.exam_ids, True)
    else:
        ties = dict.fromkeys(transaction.scalars(select(ExamRow.id).filter_by(patient_id=patient_id)), False)
    transaction.add(row)
    transaction.flush()
    audit.record(transaction, author, Action.DECISION, f"decision {row.id}: {proposal.kind}", patient_id)
    for exam_id, is_about_exam in ties.items():
        transaction.add(DecisionExamRow(decision_id=row.id, exam_id=exam_id, is_about_exam=is_about_exam))
    return row.id


def send(transaction: Transaction, keys: Collection[int], author: str) -> None:
    transaction.execute(update(DecisionRow).where(DecisionRow.id.in_(keys)).values(sent_by=author, sent_at=time.time()))
    concerned = select(ExamRow.patient_id).join(DecisionExamRow).where(DecisionExamRow.decision_id.in_(keys))
    for patient in transaction.scalars(select(PatientRow).where(PatientRow.id.in_(concerned))):
        had_new_facts = due_reports.has_new_facts(transaction, patient.id)
        patient.changed()
        patient.decided_revision = None if had_new_facts else patient.revision


def discard(transaction: Transaction, keys: Collection[int], author: str) -> None:
    chosen = update(DecisionRow).where(DecisionRow.id.in_(keys))
    transaction.execute(chosen.values(discarded_by=author, discarded_at=time.time()))


def move_places(transaction: Transaction, exam_id: int, moved: Callable[[Seen], Seen]) -> None:
    """Keep the places that people saw in step with an exam whose coordinates have changed."""
    for row in _rows(transaction, DecisionExamRow.exam_id == exam_id):
        details = from_json(Details, row.details)
        row.details = to_json(details.with_places(lambda seen: moved(seen) if seen.exam_id == exam_id else seen))


def follow(transaction: Transaction, exam_id: int) -> None:
    """After an exam has moved, give each of its decisions to the patient who now has most of that one's exams."""
    for row in _rows(transaction, DecisionExamRow.exam_id == exam_id):
        counts = Counter(_holders(transaction, row))
        ((likeliest, most),) = counts.most_common(1)
        if counts[row.patient_id] < most:
            patients.mark_changed(transaction, row.patient_id)
            patients.mark_changed(transaction, likeliest)
            row.patient_id = likeliest


def hand_over(transaction: Transaction, patient_id: int) -> None:
    """Before a patient is erased: a decision that is also about someone else's exam becomes theirs."""
    for row in _rows(transaction, (DecisionRow.patient_id == patient_id) & DecisionExamRow.is_about_exam):
        row.patient_id = next((holder for holder in _holders(transaction, row) if holder != patient_id), patient_id)
    transaction.flush()


def _rows(transaction: Transaction, condition: ColumnElement[bool]) -> list[DecisionRow]:
    return list(transaction.scalars(select(DecisionRow).join(DecisionExamRow).where(condition)).unique())


def _holders(transaction: Transaction, decision: DecisionRow) -> Iterable[int]:
    """The patient of each of its exams."""
    tied = select(ExamRow.patient_id).join(DecisionExamRow).where(DecisionExamRow.decision_id == decision.id)
    return transaction.scalars(tied.order_by(ExamRow.id)).all()
