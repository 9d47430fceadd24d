"""Exams: the patient that each is filed under, and what its analysis established."""

import time

from sqlalchemy import select, update

from bmcad.dicom.header import Study
from bmcad.dicom.source import Source
from bmcad.storage import alignments, decisions, lesions, outbox, patients, readings
from bmcad.storage.encoding import from_json, to_json
from bmcad.storage.states import ExamStatus, Priors
from bmcad.storage.store import Transaction
from bmcad.storage.tables import ExamRow, PatientRow
from bmcad.tracking.exam_facts import ExamFacts
from bmcad.tracking.history import Exam


def from_row(row: ExamRow) -> Exam:
    return Exam(
        id=row.id,
        patient_id=row.patient_id,
        study_uid=row.study_uid,
        external_id=row.external_id,
        date=row.date,
        accession=row.accession,
        status=row.status,
        reason=row.reason,
        announce=row.announce,
        lacks_priors=row.priors == Priors.UNAVAILABLE,
        facts=from_json(ExamFacts, row.facts) if row.facts else None,
    )


def get(transaction: Transaction, exam_id: int) -> Exam | None:
    row = transaction.get(ExamRow, exam_id)
    return from_row(row) if row else None


def of_study(transaction: Transaction, study_uid: str) -> Exam | None:
    row = _row_of_study(transaction, study_uid)
    return from_row(row) if row else None


def keys_of(transaction: Transaction, patient_id: int) -> list[int]:
    return list(transaction.scalars(select(ExamRow.id).filter_by(patient_id=patient_id)))


def study(transaction: Transaction, exam_id: int) -> Study:
    return from_json(Study, transaction.scalar(select(ExamRow.study).filter_by(id=exam_id)))


def source(transaction: Transaction, exam_id: int) -> Source:
    return from_json(Source, transaction.scalar(select(ExamRow.source).filter_by(id=exam_id)))


def prior_sequence(transaction: Transaction, study: Study) -> str | None:
    """The kind of sequence that was analysed in the patient's previous exam."""
    patient = patients.with_identity(transaction, study.identity)
    if patient is None or study.date is None:
        return None
    analysed = select(ExamRow.facts).filter_by(patient_id=patient.id, status=ExamStatus.ANALYZED)
    facts = transaction.scalar(analysed.where(ExamRow.date < study.date).order_by(ExamRow.date.desc()).limit(1))
    return from_json(ExamFacts, facts).sequence if facts else None


def file(transaction: Transaction, study: Study) -> Exam:
    """The study's exam, made or brought up to date. Under a corrected identity it moves to the other patient."""
    row = _row_of_study(transaction, study.uid)
    former = row.patient if row else None
    stays = row is not None and from_json(Study, row.study).identity == study.identity
    known = former if stays else patients.with_identity(transaction, study.identity)
    patient = patients.brought_up_to_date(transaction, known, study)
    row = row or ExamRow(study_uid=study.uid, status=ExamStatus.SKIPPED)
    row.patient, row.study, row.updated_at = patient, to_json(study), time.time()
    row.date, row.time, row.accession = study.date, study.study_time, study.accession
    row.external_id = study.identity.patient_id
    transaction.add(row)
    transaction.flush()
    readings.enter(transaction, row)
    if former and former is not patient:
        outbox.withdraw(transaction, row.id)
        leave(transaction, row, former)
    return from_row(row)


def leave(transaction: Transaction, exam: ExamRow, former: PatientRow) -> None:
    """The exam has been given to another patient. Its lesions and decisions go with it."""
    former.changed()
    alignments.forget(transaction, exam.id)
    lesions.carry_over(transaction, exam.id, former, exam.patient)
    decisions.follow(transaction, exam.id)


def set_analysed(transaction: Transaction, exam_id: int, source: Source, facts: ExamFacts) -> None:
    row = transaction.get_one(ExamRow, exam_id)
    row.status, row.reason, row.announce = ExamStatus.ANALYZED, None, False
    row.source, row.facts = to_json(source), to_json(facts)


def set_facts(transaction: Transaction, exam_id: int, facts: ExamFacts) -> None:
    transaction.get_one(ExamRow, exam_id).facts = to_json(facts)


def set_not_analysed(transaction: Transaction, exam_id: int, status: ExamStatus, reason: str, announce: bool) -> None:
    row = transaction.get_one(ExamRow, exam_id)
    row.status, row.reason, row.announce = status, reason, announce


def void_analysis(transaction: Transaction, exam_id: int) -> None:
    """Its outlines stay, so that their numbers and the decisions on them carry over to any later analysis."""
    row = transaction.get_one(ExamRow, exam_id)
    row.source = row.facts = None
    alignments.forget(transaction, exam_id)
    outbox.withdraw(transaction, exam_id)


def want_priors(transaction: Transaction, exam_id: int) -> None:
    """Unless they have been fetched already."""
    row = transaction.get_one(ExamRow, exam_id)
    if row.priors != Priors.FETCHED:
        row.priors = Priors.WANTED


def next_wanting_priors(transaction: Transaction) -> Exam | None:
    row = transaction.scalar(select(ExamRow).filter_by(priors=Priors.WANTED).limit(1))
    return from_row(row) if row else None


def settle_priors(transaction: Transaction, exam_id: int, outcome: Priors) -> None:
    transaction.execute(update(ExamRow).filter_by(id=exam_id).values(priors=outcome))


def _row_of_study(transaction: Transaction, study_uid: str) -> ExamRow | None:
    return transaction.scalar(select(ExamRow).filter_by(study_uid=study_uid))
