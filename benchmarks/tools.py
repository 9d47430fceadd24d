"""A clock, a memory gauge and a fast sender."""

import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bmcad.config import Peer
from tests.support.needs import program, run


def median_seconds(action: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def memory_mb(pid: int, attribute: str = "VmRSS") -> int:
    return int(re.findall(rf"{attribute}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def send(peer: Peer, folder: Path) -> int:
    storescu = ("env", "TCP_NODELAY=1", program("storescu", "dcmtk"))
    return int(run(*storescu, "-aet", "PACS", "+sd", peer.host, peer.port, folder).returncode)
