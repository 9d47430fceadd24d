"""How much work is waiting, and what has gone wrong. It names no patient."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import distinct, func, select

from bmcad.storage.states import DeliveryState, JobState
from bmcad.storage.store import Transaction
from bmcad.storage.tables import DeliveryRow, JobRow, PatientRow, ReportRow

PROBLEMS_SHOWN = 20


def workload(transaction: Transaction, destinations: Sequence[str]) -> dict[str, Any]:
    """`destinations` are those in the config. Any other that has objects waiting is listed too."""
    is_due = PatientRow.report_due_at >= 0
    stuck = select(PatientRow.problem).where(is_due, PatientRow.problem.is_not(None))
    held = select(func.count(distinct(DeliveryRow.report_id))).where(DeliveryRow.state == DeliveryState.HELD)
    unsent = select(DeliveryRow.destination).where(DeliveryRow.state.in_([DeliveryState.PENDING, DeliveryState.HELD]))
    names = dict.fromkeys([*destinations, *transaction.scalars(unsent)])
    return {
        "queue": {one.value: transaction.scalar(select(func.count()).where(JobRow.state == one)) for one in JobState},
        "problems": _problems(transaction),
        "reports_due": transaction.scalar(select(func.count()).where(is_due)),
        "report_problems": list(transaction.scalars(stuck)),
        "held_reports": transaction.scalar(held),
        "destinations": [_destination(transaction, name, name in destinations) for name in names],
    }


def _problems(transaction: Transaction) -> list[dict[str, Any]]:
    latest = select(JobRow).order_by(JobRow.due_at.desc()).limit(PROBLEMS_SHOWN)
    return [
        {
            "job": job.id,
            "study_uid": job.study_uid,
            "state": job.state,
            "reason": job.reason,
            "has_images": job.images_since is not None,
        }
        for state in (JobState.FAILED, JobState.WAITING, JobState.SKIPPED)
        for job in transaction.scalars(latest.where(JobRow.state == state))
    ]


def _destination(transaction: Transaction, name: str, configured: bool) -> dict[str, Any]:
    pending = (DeliveryRow.destination == name, DeliveryRow.state == DeliveryState.PENDING)
    sent = (DeliveryRow.destination == name, DeliveryRow.state == DeliveryState.SENT)
    error = transaction.scalar(select(DeliveryRow.error).where(*pending, DeliveryRow.error.is_not(None)).limit(1))
    oldest = select(func.min(ReportRow.created_at)).join_from(DeliveryRow, ReportRow).where(*pending)
    return {
        "name": name,
        "pending": transaction.scalar(select(func.count()).where(*pending)),
        "oldest_pending_at": transaction.scalar(oldest),
        "last_sent_at": transaction.scalar(select(func.max(DeliveryRow.sent_at)).where(*sent)),
        "error": error if configured else "it is no longer in the config, so its objects are not sent",
    }
