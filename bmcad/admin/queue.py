"""Steer the queue and the outbox."""

from collections.abc import Sequence
from dataclasses import replace

from bmcad.admin.status import node_status
from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.progress import Update
from bmcad.reporting.words import number_of
from bmcad.storage import audit, damage, due_reports, exams, jobs, outbox
from bmcad.storage.audit import Action
from bmcad.storage.patients import MAX_KEY_DIGITS
from bmcad.storage.states import DAMAGED, JobState
from bmcad.storage.store import Store


def retry_study(store: Store, name: str, author: str, analyse_again: bool = False) -> None:
    """`name` is a job number or a study UID. Its stored files are checked first."""
    with store.read() as transaction:
        by_number = name.isdecimal() and len(name) <= MAX_KEY_DIGITS
        job = jobs.get(transaction, int(name)) if by_number else jobs.of_study(transaction, name)
    if job is None:
        raise BmcadError(f"there is no job or study {name!r}; give a study UID, or a job number from `bmcad status`")
    found = damage.audit(store, job.study_uid)
    if job.images_since is None:
        if found == damage.REMEDIES["report-"] or (job.damage and not found):
            return
        raise BmcadError(f"the images of job {job.id} are not here; send the study again")
    with store.write() as transaction:
        exam = exams.of_study(transaction, job.study_uid)
        if analyse_again and exam and exam.facts:
            exams.set_facts(transaction, exam.id, replace(exam.facts, fingerprint=""))
        if jobs.get(transaction, job.id):
            jobs.look_again(transaction, job.study_uid, job.external_id)
            audit.record(transaction, author, Action.QUEUE, f"retried job {job.id}")


def give_up(store: Store, numbers: Sequence[int], destination: str | None, author: str, undo: bool = False) -> int:
    """Stop trying some deliveries, or all of a destination's, so that the amendments behind them can go."""
    with store.write() as transaction:
        if undo:
            count = outbox.take_up_again(transaction, numbers, destination)
        else:
            count = outbox.give_up(transaction, numbers, destination, author)
        if not count:
            raise BmcadError(f"no such delivery {'was given up' if undo else 'is waiting'}; `bmcad status` lists them")
        deliveries = number_of(count, "delivery", "deliveries")
        audit.record(transaction, author, Action.QUEUE, f"{'took up again' if undo else 'gave up'} {deliveries}")
    return count


def retry_sending(store: Store) -> None:
    """Try every waiting delivery and report now."""
    with store.write() as transaction:
        outbox.retry_now(transaction)
        due_reports.retry_now(transaction)


def study_update(store: Store, job_id: int) -> Update:
    """What has come of a retry."""
    with store.read() as transaction:
        job = jobs.get(transaction, job_id)
    if job is None:
        return Update(f"There is no job {job_id} any more.", "problem")
    if job.state in due_reports.ARRIVING:
        return Update(f"Job {job_id} is being analysed.", "busy")
    if job.state == JobState.DONE and not job.damage:
        return Update(f"Job {job_id} has its result.", "done")
    return Update(f"Job {job_id} is {DAMAGED if job.damage else job.state}: {job.damage or job.reason}.", "problem")


def sending_update(store: Store, config: Config) -> Update:
    waiting = [one for one in node_status(store, config)["destinations"] if one["pending"]]
    if failing := [f"{one['name']}: {one['error']}" for one in waiting if one["error"]]:
        return Update(f"Still not delivered. {'; '.join(failing)}.", "problem")
    if waiting:
        return Update(f"Sending {number_of(sum(one['pending'] for one in waiting), 'object')}.", "busy")
    return Update("Everything that was waiting has been delivered.", "done")
