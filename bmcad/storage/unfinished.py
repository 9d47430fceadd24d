"""Studies that have no result, or none yet, with their patients."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, select

from bmcad.storage.search import Page, has_words, on_page
from bmcad.storage.states import DAMAGED, JobState
from bmcad.storage.store import Transaction
from bmcad.storage.tables import ExamRow, JobRow, PatientRow


@dataclass(frozen=True)
class Unfinished:
    job: int
    study_uid: str
    state: str
    reason: str | None
    has_images: bool
    changed_at: float
    external_id: str
    name: str
    accession: str
    patient_id: int | None
    """None until the study is filed."""


def page(transaction: Transaction, state: str, number: int) -> Page[Unfinished]:
    """Those in one state, or with none named all but the done. The latest come first."""
    is_damaged = JobRow.damage > ""
    by_state = {"": is_damaged | (JobRow.state != JobState.DONE), DAMAGED: is_damaged}
    return _page(transaction, by_state.get(state, JobRow.state == state), number)


def found(transaction: Transaction, search: str) -> Page[Unfinished]:
    """Those that the reading list cannot show, since they are not yet filed as an exam."""
    is_named = has_words(search, JobRow.patient_name, JobRow.external_id, JobRow.accession)
    is_unfiled = JobRow.study_uid.not_in(select(ExamRow.study_uid))
    is_open = JobRow.state != JobState.DONE
    return _page(transaction, is_open & is_unfiled & is_named, 1)


def _page(transaction: Transaction, condition: ColumnElement[bool], number: int) -> Page[Unfinished]:
    keys: Select[int] = on_page(select(JobRow.id).where(condition).order_by(JobRow.id.desc()), number)
    rows = select(JobRow, ExamRow.accession, PatientRow).select_from(JobRow).where(JobRow.id.in_(keys))
    rows = rows.outerjoin(ExamRow, ExamRow.study_uid == JobRow.study_uid).outerjoin(PatientRow)
    listed = [
        Unfinished(
            job=job.id,
            study_uid=job.study_uid,
            state=DAMAGED if job.damage else job.state,
            reason=job.damage or job.reason,
            has_images=job.images_since is not None,
            changed_at=job.images_since or job.due_at,
            external_id=job.external_id,
            name=patient.name if patient else job.patient_name,
            accession=accession or job.accession,
            patient_id=patient.id if patient else None,
        )
        for job, accession, patient in transaction.execute(rows.order_by(JobRow.id.desc()))
    ]
    return Page.of(listed, number)
