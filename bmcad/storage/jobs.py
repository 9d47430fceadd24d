"""The queue of studies, and of patients whose reports are out of date."""

import time

from sqlalchemy import ColumnElement, and_, exists, or_, select
from sqlalchemy.orm import Session

from bmcad.storage.tables import Exam, Job, JobState, Patient, Priors

ARRIVING = (JobState.RECEIVING, JobState.QUEUED)


def reopen(session: Session, study_uid: str, external_id: str, state: JobState) -> Job:
    job = session.scalar(select(Job).filter_by(study_uid=study_uid)) or Job(study_uid=study_uid, generation=0)
    job.external_id, job.state, job.crashes, job.reason = external_id, state, 0, None
    job.generation += 1
    job.due_at = job.images_since = time.time()
    session.add(job)
    return job


def next_job(session: Session) -> Job | None:
    due = select(Job).where(Job.state.in_([JobState.QUEUED, JobState.WAITING]), Job.due_at <= time.time())
    return session.scalar(due.order_by(Job.due_at).limit(1))


def is_settled() -> ColumnElement[bool]:
    """Of a patient: nothing more of theirs is on its way, so a report would not at once need amending."""
    own = Exam.patient_id == Patient.id
    studies = select(Exam.study_uid).where(own).correlate(Patient)
    theirs = or_(and_(Job.external_id == Patient.external_id, Job.external_id != ""), Job.study_uid.in_(studies))
    return and_(~exists().where(Job.state.in_(ARRIVING), theirs), ~exists().where(own, Exam.priors == Priors.WANTED))


def next_patient(session: Session) -> int | None:
    due = select(Patient.id).where(Patient.report_due_at <= time.time(), is_settled())
    return session.scalar(due.order_by(Patient.report_due_at).limit(1))
