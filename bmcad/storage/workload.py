"""How much work is waiting, and what has gone wrong. It names no patient."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, distinct, func, select

from bmcad.storage import commitments, outbox, turned_away
from bmcad.storage.states import DAMAGED, DeliveryState, JobState
from bmcad.storage.store import Transaction
from bmcad.storage.tables import DeliveryRow, ExamRow, JobRow, PatientRow, ReportRow

PROBLEMS_SHOWN = 20


def workload(transaction: Transaction, destinations: Sequence[str]) -> dict[str, Any]:
    """`destinations` are those in the config. Any other that has objects waiting is listed too."""
    is_due = PatientRow.report_due_at >= 0
    held = select(func.count(distinct(DeliveryRow.report_id))).where(DeliveryRow.state == DeliveryState.HELD)
    unsent = select(DeliveryRow.destination).where(DeliveryRow.state.in_([DeliveryState.PENDING, DeliveryState.HELD]))
    names = dict.fromkeys([*destinations, *transaction.scalars(unsent)])
    return {
        "queue": {one.value: transaction.scalar(select(func.count()).where(JobRow.state == one)) for one in JobState},
        "problems": _problems(transaction),
        "damaged_studies": transaction.scalar(select(func.count()).where(JobRow.damage > "")),
        "turned_away": turned_away.totals(transaction),
        "latest_turned_away": turned_away.latest(transaction),
        "commitments_unanswered": commitments.count(transaction),
        "reports_due": transaction.scalar(select(func.count()).where(is_due)),
        "report_problems": report_problems(transaction),
        "held_reports": transaction.scalar(held),
        "destinations": [_destination(transaction, name, name in destinations) for name in names],
    }


def report_problems(transaction: Transaction) -> list[str]:
    problems = transaction.scalars(select(PatientRow.problem).where(PatientRow.report_due_at >= 0))
    return list(filter(None, problems))


def jobs_named(transaction: Transaction, name: str) -> list[dict[str, Any]]:
    """By study UID, accession number or patient ID."""
    by_accession = JobRow.study_uid.in_(select(ExamRow.study_uid).filter_by(accession=name))
    named = select(JobRow).where((JobRow.study_uid == name) | (JobRow.external_id == name) | by_accession)
    return [_job(job) for job in transaction.scalars(named.order_by(JobRow.id))]


def _problems(transaction: Transaction) -> list[dict[str, Any]]:
    latest = select(JobRow).order_by(JobRow.due_at.desc()).limit(PROBLEMS_SHOWN)
    kinds = [
        JobRow.damage > "",
        *(JobRow.state == one for one in (JobState.FAILED, JobState.WAITING, JobState.SKIPPED)),
    ]
    return list({job.id: _job(job) for kind in kinds for job in transaction.scalars(latest.where(kind))}.values())


def _job(job: JobRow) -> dict[str, Any]:
    return {
        "job": job.id,
        "study_uid": job.study_uid,
        "state": DAMAGED if job.damage else job.state,
        "reason": job.damage or job.reason,
        "has_images": job.images_since is not None,
    }


def _destination(transaction: Transaction, name: str, configured: bool) -> dict[str, Any]:
    def in_state(*states: DeliveryState) -> ColumnElement[bool]:
        return (DeliveryRow.destination == name) & DeliveryRow.state.in_(states)

    def count(state: DeliveryState) -> int | None:
        return transaction.scalar(select(func.count()).where(in_state(state)))

    waiting = in_state(*outbox.WAITING)
    failing = select(DeliveryRow).where(waiting, DeliveryRow.error.is_not(None)).order_by(DeliveryRow.id)
    stuck = [
        {"delivery": row.id, "kind": row.kind, "study_uid": row.report.exam.study_uid, "error": row.error}
        for row in transaction.scalars(failing.limit(PROBLEMS_SHOWN))
    ]
    oldest = select(func.min(ReportRow.created_at)).join_from(DeliveryRow, ReportRow).where(waiting)
    last_sent = select(func.max(DeliveryRow.sent_at)).where(in_state(DeliveryState.SENT))
    error = stuck[0]["error"] if stuck else None
    return {
        "name": name,
        "pending": count(DeliveryState.PENDING),
        "uncommitted": count(DeliveryState.UNCOMMITTED),
        "given_up": count(DeliveryState.GIVEN_UP),
        "stuck": stuck,
        "oldest_pending_at": transaction.scalar(oldest),
        "last_sent_at": transaction.scalar(last_sent),
        "error": error if configured else "it is no longer in the config, so its objects are not sent",
    }
