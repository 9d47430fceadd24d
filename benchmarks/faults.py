"""Kill the node at random moments while a PACS sends to it. Each study must end with exactly one set of results."""

import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from pydicom import Dataset
from pynetdicom import build_context, evt

from bmcad.network.peers import PeerError, associate
from bmcad.simulation.pacs import Pacs
from bmcad.simulation.series import mr_series
from tests.support.node import NodeProcess, destination
from tests.support.scans import volume

PHASES = ("receiving", "analysing", "sending")


class SlowPacs(Pacs):
    """Stores an object, then takes a moment to say so, which gives a kill the chance to lose the answer."""

    def keep(self, event: evt.Event) -> int:
        status = super().keep(event)
        time.sleep(0.1)
        return status


def send_until_acknowledged(node: NodeProcess, images: list[Dataset]) -> None:
    while images:
        with (
            suppress(PeerError, RuntimeError),
            associate("PACS", node.peer, [build_context(images[0].SOPClassUID)]) as link,
        ):
            while images and link.send_c_store(images[0]).get("Status") == 0:
                images.pop(0)
        time.sleep(0.05)


def phase_of(node: NodeProcess) -> str | None:
    status = node.status()
    busy = (
        status["queue"]["receiving"],
        status["queue"]["queued"] + status["reports_due"],
        status["destinations"][0]["pending"],
    )
    return next((phase for phase, count in reversed(list(zip(PHASES, busy, strict=True))) if count), None)


def run(kills: int, folder: Path, seed: int = 0) -> tuple[Counter[str], Counter[tuple[str, ...]]]:
    """Returns the kills in each phase, and how many studies got each set of distinct objects."""
    rng, studies, phases = random.Random(seed), [], Counter[str]()
    with closing(SlowPacs()) as pacs, closing(NodeProcess(folder, destination(pacs.port), quiet_seconds=1.5)) as node:
        node.start()
        while phases.total() < kills:
            images = mr_series(
                volume(step_mm=4), PatientID=f"P{len(studies) // 2}", StudyDate=f"20260{1 + len(studies) % 2 * 3}05"
            )
            studies.append(images[0].StudyInstanceUID)
            sender = threading.Thread(target=send_until_acknowledged, args=(node, images), daemon=True)
            sender.start()
            for phase, spread_seconds in zip(PHASES, (0.4, 2.0, 0.3), strict=True):
                while (
                    (now := phase_of(node)) != phase
                    and (sender.is_alive() or now)
                    and (now or "") not in PHASES[PHASES.index(phase) :]
                ):
                    time.sleep(0.02)
                time.sleep(rng.uniform(0, spread_seconds))
                if phases.total() < kills and (now := phase_of(node)):
                    phases[now] += 1
                    os.kill(node.process.pid, signal.SIGKILL)
                    node.close()
                    node.start()
            sender.join()
            node.settle(300)
            print(f"{phases.total()} kills, {len(studies)} studies", file=sys.stderr)
        received = {(one.StudyInstanceUID, one.SOPInstanceUID, one.Modality) for one in pacs.objects}
    return phases, Counter(tuple(sorted(kind for of, _, kind in received if of == study)) for study in studies)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kills_by_phase, results = run(int(sys.argv[1]) if len(sys.argv) > 1 else 100, Path(scratch))
    print(f"Kills: {dict(kills_by_phase)}\nStudies by the objects they got: {dict(results)}")
    sys.exit(set(results) != {("OT", "SEG", "SR")})
