"""Records that may be one patient's, and what people have said of them."""

import datetime as dt
from dataclasses import dataclass
from functools import partial

from sqlalchemy import func, select

from bmcad.dicom.header import Identity, Study
from bmcad.storage import audit, exams, patients, rt_objects
from bmcad.storage.audit import Action
from bmcad.storage.encoding import from_json
from bmcad.storage.states import ExamStatus
from bmcad.storage.store import Transaction
from bmcad.storage.tables import ExamRow, IdentityDecisionRow, PatientRow
from bmcad.tracking.history import Lookalike


@dataclass(frozen=True)
class IdentityDecision:
    other_id: int
    are_one: bool
    author: str
    made_at: float


def decisions_on(transaction: Transaction, patient_id: int) -> list[IdentityDecision]:
    """The oldest first."""
    either = (IdentityDecisionRow.patient_id == patient_id) | (IdentityDecisionRow.other_id == patient_id)
    return [
        IdentityDecision(
            row.other_id if row.patient_id == patient_id else row.patient_id, row.are_one, row.author, row.made_at
        )
        for row in transaction.scalars(select(IdentityDecisionRow).where(either).order_by(IdentityDecisionRow.id))
    ]


def lookalikes(transaction: Transaction, patient_id: int) -> list[Lookalike]:
    own = [patients.get(transaction, patient_id), *patients.joined_with(transaction, patient_id)]
    found: dict[int, Lookalike] = {}
    for record in (one for one in own if not one.has_placeholder_id):
        identity = patients.identity_of(record)
        alike = select(PatientRow).filter_by(likeness=identity.likeness).where(PatientRow.id != record.id)
        decided = {one.other_id for one in decisions_on(transaction, record.id)}
        for row in transaction.scalars(alike):
            other, difference = patients.holder(transaction, row), identity.slip_from(patients.identity_of(row))
            if difference and other.id != patient_id and decided.isdisjoint((row.id, other.id)):
                found[other.id] = Lookalike(patients.from_row(other), difference, first_date(transaction, other.id))
    return [one for key, one in found.items() if one.first_date or rt_objects.plans_of(transaction, key)]


def first_date(transaction: Transaction, patient_id: int) -> dt.date | None:
    analysed = select(func.min(ExamRow.date)).filter_by(patient_id=patient_id, status=ExamStatus.ANALYZED)
    return transaction.scalar(analysed)


def join(transaction: Transaction, kept_id: int, other_id: int, author: str) -> None:
    """The other record's exams, and those that come under its identity later, go to the one that is kept."""
    kept, other = transaction.get_one(PatientRow, kept_id), transaction.get_one(PatientRow, other_id)
    for record in [other, *transaction.scalars(select(PatientRow).filter_by(joined_to=other_id))]:
        record.joined_to = kept_id
    _move(transaction, _exams_of(transaction, other), other, kept)
    rt_objects.hand_over(transaction, other_id, kept_id, lambda _: True)
    _record(transaction, kept, other, True, author)


def separate(transaction: Transaction, first_id: int, second_id: int, author: str) -> None:
    """If one was joined to the other, it gets back the exams that carry its identity."""
    first, second = transaction.get_one(PatientRow, first_id), transaction.get_one(PatientRow, second_id)
    for kept, other in ((first, second), (second, first)):
        if other.joined_to == kept.id:
            other.joined_to = None
            is_theirs = partial(_is_of, other, kept)
            theirs = [exam for exam in _exams_of(transaction, kept) if is_theirs(from_json(Study, exam.study).identity)]
            _move(transaction, theirs, kept, other)
            rt_objects.hand_over(transaction, kept.id, other.id, is_theirs)
    _record(transaction, first, second, False, author)


def _is_of(record: PatientRow, rather_than: PatientRow, identity: Identity) -> bool:
    fits, fits_other = (identity.agrees_with(patients.identity_of(one)) for one in (record, rather_than))
    return identity == patients.identity_of(record) or (fits and not fits_other)


def _exams_of(transaction: Transaction, patient: PatientRow) -> list[ExamRow]:
    return list(transaction.scalars(select(ExamRow).filter_by(patient_id=patient.id).order_by(ExamRow.date)))


def _move(transaction: Transaction, moved: list[ExamRow], former: PatientRow, patient: PatientRow) -> None:
    for exam in moved:
        exam.patient = patient
        transaction.flush()
        exams.leave(transaction, exam, former)


def _record(transaction: Transaction, first: PatientRow, second: PatientRow, are_one: bool, author: str) -> None:
    transaction.add(IdentityDecisionRow(patient_id=first.id, other_id=second.id, are_one=are_one, author=author))
    for one, other in ((first, second), (second, first)):
        one.changed()
        said = f"{'the same patient as' if are_one else 'another patient than'} record {other.id}"
        audit.record(transaction, author, Action.DECISION, said, one.id)
