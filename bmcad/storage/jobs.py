"""The queue of studies."""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields

from sqlalchemy import Select, select, update

from bmcad.storage.states import JobState
from bmcad.storage.store import Transaction
from bmcad.storage.tables import JobRow

TO_ANALYSE = (JobState.QUEUED, JobState.WAITING)
FINISHED = (JobState.DONE, JobState.SKIPPED, JobState.FAILED)


@dataclass
class Job:
    """A copy of its row; `save` writes it back."""

    id: int
    study_uid: str
    external_id: str
    state: str
    generation: int
    due_at: float
    crashes: int
    fetched: bool
    reason: str | None
    images_since: float | None


def get(transaction: Transaction, job_id: int) -> Job | None:
    return _first(transaction, select(JobRow).filter_by(id=job_id))


def of_study(transaction: Transaction, study_uid: str) -> Job | None:
    return _first(transaction, select(JobRow).filter_by(study_uid=study_uid))


def next_due(transaction: Transaction) -> Job | None:
    due = select(JobRow).where(JobRow.state.in_(TO_ANALYSE), JobRow.due_at <= time.time())
    return _first(transaction, due.order_by(JobRow.due_at))


def next_with_images_before(transaction: Transaction, moment: float) -> Job | None:
    return _first(transaction, select(JobRow).where(JobRow.images_since < moment, JobRow.state.in_(FINISHED)))


def save(transaction: Transaction, job: Job) -> None:
    transaction.execute(update(JobRow).filter_by(id=job.id).values(asdict(job)))


def reopen(transaction: Transaction, study_uid: str, external_id: str, state: JobState) -> int:
    """Returns the job's number."""
    row = transaction.scalar(select(JobRow).filter_by(study_uid=study_uid)) or JobRow(study_uid=study_uid, generation=0)
    row.external_id, row.state, row.crashes, row.reason = external_id, state, 0, None
    row.generation += 1
    row.due_at = row.images_since = time.time()
    transaction.add(row)
    transaction.flush()
    return row.id


def claim_prior(transaction: Transaction, study_uid: str, external_id: str) -> bool:
    """False if the node has the study already. Its job reads failed until the first image comes."""
    row = transaction.scalar(select(JobRow).filter_by(study_uid=study_uid))
    if row and row.state != JobState.FAILED:
        return False
    row = row or JobRow(study_uid=study_uid, external_id=external_id, state=JobState.FAILED)
    row.fetched, row.reason = True, "the archive has not sent this prior"
    transaction.add(row)
    return True


def being_received(transaction: Transaction) -> list[str]:
    return list(transaction.scalars(select(JobRow.study_uid).filter_by(state=JobState.RECEIVING)))


def queue(transaction: Transaction, study_uids: Collection[str]) -> None:
    chosen = update(JobRow).where(JobRow.study_uid.in_(study_uids))
    transaction.execute(chosen.values(state=JobState.QUEUED, due_at=time.time()))


def _first(transaction: Transaction, query: Select[JobRow]) -> Job | None:
    row = transaction.scalar(query.limit(1))
    return Job(**{one.name: getattr(row, one.name) for one in fields(Job)}) if row else None
