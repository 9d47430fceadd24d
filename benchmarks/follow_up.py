"""A follow-up exam with its pre-contrast T1, through a running node."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from benchmarks.tools import memory_mb
from bmcad.simulation.pacs import Pacs
from tests.support.node import NodeProcess, destination
from tests.support.scans import conclusion, report_on

QUIET_SECONDS = 0.5


@dataclass(frozen=True)
class Timing:
    seconds: float
    """From the end of the quiet time to the last object stored, as the median of the follow-ups."""
    peak_gb: float
    """Of the node and its worker together."""


def follow_ups(folder: Path, studies: Sequence[list[Dataset]], device: str = "cpu") -> Timing:
    """The first study is the baseline."""
    folder.mkdir()
    times = []
    with closing(Pacs()) as pacs:
        sections = destination(pacs.port) + f'[analysis]\ndevice = "{device}"\n'
        with closing(NodeProcess(folder, sections, quiet_seconds=QUIET_SECONDS)) as node:
            node.start()
            for images in studies:
                pacs.send(node.peer, images)
                last_stored = max(path.stat().st_mtime for path in node.data.rglob("*.dcm"))
                report = report_on(pacs, images)
                times.append(time.time() - last_stored - QUIET_SECONDS)
            assert "SD" in conclusion(report), conclusion(report)
            peak_mb = sum(memory_mb(pid, "VmHWM") for pid in (node.process.pid, node.worker_pid()))
    return Timing(float(np.median(times[1:])), peak_mb / 1024)
