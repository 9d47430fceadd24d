"""The queue of patients whose reports are out of date."""

import time

from sqlalchemy import ColumnElement, exists, select, update

from bmcad.storage.states import JobState, Priors
from bmcad.storage.store import Transaction
from bmcad.storage.tables import ExamRow, JobRow, PatientRow

ARRIVING = (JobState.RECEIVING, JobState.QUEUED)
RETRY_SECONDS = 120


def next_patient(transaction: Transaction) -> int | None:
    due = select(PatientRow.id).where(PatientRow.report_due_at <= time.time(), _is_settled())
    return transaction.scalar(due.order_by(PatientRow.report_due_at).limit(1))


def is_due(transaction: Transaction, patient_id: int) -> bool:
    return transaction.scalar(select(PatientRow.report_due_at).filter_by(id=patient_id)) is not None


def problem(transaction: Transaction, patient_id: int) -> str | None:
    return transaction.scalar(select(PatientRow.problem).filter_by(id=patient_id))


def has_new_facts(transaction: Transaction, patient_id: int) -> bool:
    """Whether the reports are out of date by more than readers' decisions."""
    patient = transaction.get_one(PatientRow, patient_id)
    return patient.report_due_at is not None and patient.decided_revision != patient.revision


def still_stands(transaction: Transaction, patient_id: int, revision: int) -> bool:
    """Whether reports that were written from that revision of the facts may be issued."""
    same = select(PatientRow.id).filter_by(id=patient_id, revision=revision)
    return transaction.scalar(same.where(_is_settled())) is not None


def postpone(transaction: Transaction, patient_id: int, problem: str) -> None:
    """After one crash the next try is at once."""
    if patient := transaction.get(PatientRow, patient_id):
        patient.report_due_at = time.time() + (RETRY_SECONDS if patient.problem else 0)
        patient.problem = problem


def retry_now(transaction: Transaction) -> None:
    postponed = update(PatientRow).where(PatientRow.report_due_at > time.time())
    transaction.execute(postponed.values(report_due_at=time.time()))


def _is_settled() -> ColumnElement[bool]:
    """Of a patient: nothing more of theirs is on its way, so a report would not at once need amending."""
    own_exam = ExamRow.patient_id == PatientRow.id
    own_studies = select(ExamRow.study_uid).where(own_exam).correlate(PatientRow)
    has_their_id = (JobRow.external_id == PatientRow.external_id) & (JobRow.external_id != "")
    arriving = exists().where(JobRow.state.in_(ARRIVING), has_their_id | JobRow.study_uid.in_(own_studies))
    fetching = exists().where(own_exam, ExamRow.priors == Priors.WANTED)
    return ~arriving & ~fetching
