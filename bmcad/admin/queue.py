"""Steer the queue and the outbox."""

from dataclasses import replace

from bmcad.errors import BmcadError
from bmcad.storage import due_reports, exams, jobs, outbox
from bmcad.storage.patients import MAX_KEY_DIGITS
from bmcad.storage.states import JobState
from bmcad.storage.store import Store


def retry_study(store: Store, name: str, analyse_again: bool = False) -> None:
    """`name` is a job number or a study UID."""
    with store.write() as transaction:
        by_number = name.isdecimal() and len(name) <= MAX_KEY_DIGITS
        job = jobs.get(transaction, int(name)) if by_number else jobs.of_study(transaction, name)
        if job is None:
            raise BmcadError(
                f"there is no job or study {name!r}; give a study UID, or a job number from `bmcad status`"
            )
        if job.images_since is None:
            raise BmcadError(f"the images of job {job.id} are not here; send the study again")
        exam = exams.of_study(transaction, job.study_uid)
        if analyse_again and exam and exam.facts:
            exams.set_facts(transaction, exam.id, replace(exam.facts, fingerprint=""))
        if job.state != JobState.RECEIVING:
            jobs.reopen(transaction, job.study_uid, job.external_id, JobState.QUEUED)


def retry_sending(store: Store) -> None:
    """Try every waiting delivery and report now."""
    with store.write() as transaction:
        outbox.retry_now(transaction)
        due_reports.retry_now(transaction)
