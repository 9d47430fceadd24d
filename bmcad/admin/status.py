"""The state of the node, from its tracker alone. It names no patient."""

import shutil
from typing import Any

from sqlalchemy import distinct, func, select
from sqlalchemy.orm import Session

from bmcad import __version__
from bmcad.config import Config
from bmcad.storage.store import Store
from bmcad.storage.tables import Delivery, DeliveryState, Job, JobState, Patient, Report

PROBLEMS_SHOWN = 20


def node_status(store: Store, config: Config) -> dict[str, Any]:
    with store.read() as session:
        queue = {state.value: session.scalar(select(func.count()).where(Job.state == state)) for state in JobState}
        latest = (
            select(Job).filter_by(state=state).order_by(Job.due_at.desc()).limit(PROBLEMS_SHOWN)
            for state in (JobState.FAILED, JobState.WAITING, JobState.SKIPPED)
        )
        problems = [
            {
                "job": job.id,
                "study_uid": job.study_uid,
                "state": job.state,
                "reason": job.reason,
                "has_images": job.images_since is not None,
            }
            for query in latest
            for job in session.scalars(query)
        ]
        stuck = select(Patient.problem).where(Patient.report_due_at >= 0, Patient.problem.is_not(None))
        unsent = Delivery.state.in_([DeliveryState.PENDING, DeliveryState.HELD])
        configured = [destination.name for destination in config.destinations]
        names = dict.fromkeys([*configured, *session.scalars(select(Delivery.destination).where(unsent))])
        return {
            "version": __version__,
            "running": store.is_served(),
            "model": config.analysis.model,
            "disk_free_gb": round(shutil.disk_usage(store.folder).free / 1e9, 1),
            "queue": queue,
            "problems": problems,
            "reports_due": session.scalar(select(func.count()).where(Patient.report_due_at >= 0)),
            "report_problems": list(session.scalars(stuck)),
            "held_reports": session.scalar(
                select(func.count(distinct(Delivery.report_id))).where(Delivery.state == DeliveryState.HELD)
            ),
            "destinations": [_destination(session, name, name in configured) for name in names],
        }


def _destination(session: Session, name: str, configured: bool) -> dict[str, Any]:
    pending = (Delivery.destination == name, Delivery.state == DeliveryState.PENDING)
    sent = (Delivery.destination == name, Delivery.state == DeliveryState.SENT)
    error = session.scalar(select(Delivery.error).where(*pending, Delivery.error.is_not(None)).limit(1))
    return {
        "name": name,
        "pending": session.scalar(select(func.count()).where(*pending)),
        "oldest_pending_at": session.scalar(
            select(func.min(Report.created_at)).join_from(Delivery, Report).where(*pending)
        ),
        "last_sent_at": session.scalar(select(func.max(Delivery.sent_at)).where(*sent)),
        "error": error if configured else "it is no longer in the config, so its objects are not sent",
    }
