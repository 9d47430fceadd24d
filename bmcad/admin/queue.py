"""Steer the queue and the outbox: retry, analyse again, release."""

import time

from sqlalchemy import select, update

from bmcad.errors import BmcadError
from bmcad.storage import jobs
from bmcad.storage.store import Store
from bmcad.storage.tables import Delivery, DeliveryState, Exam, Job, JobState, Patient, Report


def retry_study(store: Store, name: str, analyse_again: bool = False) -> None:
    """`name` is a job number or a study UID."""
    with store.write() as session:
        by_number = name.isdecimal() and len(name) < 18
        job = session.scalar(select(Job).where(Job.id == int(name) if by_number else Job.study_uid == name))
        if job is None:
            raise BmcadError(
                f"there is no job or study {name!r}; give a study UID, or a job number from `bmcad status`"
            )
        if job.images_since is None:
            raise BmcadError(f"the images of job {job.id} are not here; send the study again")
        exam = session.scalar(select(Exam).filter_by(study_uid=job.study_uid))
        if analyse_again and exam and exam.facts:
            exam.facts = exam.facts | {"fingerprint": ""}
        if job.state != JobState.RECEIVING:
            jobs.reopen(session, job.study_uid, job.external_id, JobState.QUEUED)


def retry_sending(store: Store) -> None:
    """Try every waiting delivery and report now."""
    with store.write() as session:
        session.execute(update(Delivery).filter_by(state=DeliveryState.PENDING).values(due_at=time.time(), attempts=0))
        session.execute(update(Patient).where(Patient.report_due_at > time.time()).values(report_due_at=time.time()))


def release(store: Store, patient_id: int, author: str) -> int:
    """Let the patient's held reports go out. Returns how many there were."""
    with store.write() as session:
        if session.get_one(Patient, patient_id).report_due_at is not None:
            raise BmcadError("this patient's reports are being brought up to date; try again in a moment")
        held = (
            select(Delivery)
            .filter_by(state=DeliveryState.HELD)
            .join(Report)
            .join(Exam)
            .where(Exam.patient_id == patient_id)
        )
        deliveries = list(session.scalars(held))
        for delivery in deliveries:
            delivery.state, delivery.due_at = DeliveryState.PENDING, time.time()
            delivery.report.released_by, delivery.report.released_at = author, time.time()
        return len({delivery.report_id for delivery in deliveries})
