"""The state of the node, from its data folder alone. It names no patient."""

import shutil
from typing import Any

from bmcad import __version__
from bmcad.config import Config
from bmcad.storage import node_notes, turned_away
from bmcad.storage.node_notes import Topic
from bmcad.storage.store import Store
from bmcad.storage.workload import jobs_named, workload

BYTES_PER_GB = 1e9


def node_status(store: Store, config: Config) -> dict[str, Any]:
    with store.read() as transaction:
        work = workload(transaction, [destination.name for destination in config.destinations])
    is_running = store.is_served()
    return {
        "version": __version__,
        "running": is_running,
        "model": config.analysis.model,
        "device": node_notes.read(store, Topic.DEVICE) if is_running else None,
        "device_problem": node_notes.read(store, Topic.DEVICE_PROBLEM) if is_running else None,
        "database_problem": node_notes.read(store, Topic.DATABASE_PROBLEM),
        "disk_free_gb": round(shutil.disk_usage(store.folder).free / BYTES_PER_GB, 1),
        "disk_problem": disk_problem(store, config),
        **work,
    }


def disk_problem(store: Store, config: Config) -> str | None:
    least_gb = config.node.min_free_gb
    if shutil.disk_usage(store.folder).free >= least_gb * BYTES_PER_GB:
        return None
    return f"too little disk is free, so every image is refused; node.min_free_gb asks for {least_gb:g} GB"


def is_working(status: dict[str, Any]) -> bool:
    """Whether anything is arriving, queued, due to be reported or still to be sent."""
    waiting = status["queue"]["receiving"] + status["queue"]["queued"] + status["reports_due"]
    return bool(waiting) or any(destination["pending"] for destination in status["destinations"])


def find(store: Store, name: str) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The jobs, and what was turned away, of a study UID, an accession number or a patient ID."""
    with store.read() as transaction:
        return jobs_named(transaction, name), turned_away.latest(transaction, name)
