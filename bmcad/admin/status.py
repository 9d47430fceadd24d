"""The state of the node, from its data folder alone. It names no patient."""

import shutil
from typing import Any

from bmcad import __version__
from bmcad.config import Config
from bmcad.storage.store import Store
from bmcad.storage.workload import workload

BYTES_PER_GB = 1e9


def node_status(store: Store, config: Config) -> dict[str, Any]:
    with store.read() as transaction:
        work = workload(transaction, [destination.name for destination in config.destinations])
    return {
        "version": __version__,
        "running": store.is_served(),
        "model": config.analysis.model,
        "disk_free_gb": round(shutil.disk_usage(store.folder).free / BYTES_PER_GB, 1),
        **work,
    }
