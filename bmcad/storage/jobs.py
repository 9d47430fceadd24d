"""The queue of studies."""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields

from sqlalchemy import Select, func, select, update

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
    damage: str | None


def get(transaction: Transaction, job_id: int) -> Job | None:
    return _first(transaction, select(JobRow).filter_by(id=job_id))


def of_study(transaction: Transaction, study_uid: str) -> Job | None:
    return _first(transaction, select(JobRow).filter_by(study_uid=study_uid))


def next_due(transaction: Transaction) -> Job | None:
    due = select(JobRow).where(JobRow.state.in_(TO_ANALYSE), JobRow.due_at <= time.time())
    return _first(transaction, due.order_by(JobRow.due_at))


def next_with_images_before(transaction: Transaction, moment: float) -> Job | None:
    return _first(transaction, select(JobRow).where(JobRow.images_since < moment, JobRow.state.in_(FINISHED)))


def next_after(transaction: Transaction, job_id: int) -> Job | None:
    """Round and round."""
    in_order = select(JobRow).order_by(JobRow.id)
    return _first(transaction, in_order.where(JobRow.id > job_id)) or _first(transaction, in_order)


def last_number(transaction: Transaction) -> int:
    return transaction.scalar(select(func.max(JobRow.id))) or 0


def every(transaction: Transaction) -> list[tuple[int, str]]:
    """Each job's number and study."""
    return [(key, uid) for key, uid in transaction.execute(select(JobRow.id, JobRow.study_uid).order_by(JobRow.id))]


def damaged(transaction: Transaction) -> list[str]:
    return list(transaction.scalars(select(JobRow.study_uid).where(JobRow.damage > "")))


def with_images(transaction: Transaction) -> list[str]:
    """The studies, the latest first."""
    held = select(JobRow.study_uid).where(JobRow.images_since >= 0)
    return list(transaction.scalars(held.order_by(JobRow.images_since.desc())))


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


def label(transaction: Transaction, job_id: int, patient_name: str, accession: str) -> None:
    """What a search finds the study by until it is filed."""
    transaction.execute(update(JobRow).filter_by(id=job_id).values(patient_name=patient_name, accession=accession))


def look_again(transaction: Transaction, study_uid: str, external_id: str) -> None:
    """Something other than an image has come for the study."""
    job = of_study(transaction, study_uid)
    if job is None or job.state != JobState.RECEIVING:
        key = reopen(transaction, study_uid, job.external_id if job else external_id, JobState.QUEUED)
        transaction.get_one(JobRow, key).images_since = job.images_since if job else None


def claim_prior(transaction: Transaction, study_uid: str, external_id: str) -> bool:
    """False if the node has the study already, undamaged. Its job reads failed until the first image comes."""
    row = transaction.scalar(select(JobRow).filter_by(study_uid=study_uid))
    if row and row.state != JobState.FAILED and not row.damage:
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
