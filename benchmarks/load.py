"""Many studies from many senders at once, while C-ECHO is timed and memory is watched."""

import multiprocessing
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.tools import memory_mb, send
from bmcad.network.peers import echo
from bmcad.simulation.pacs import Pacs
from bmcad.simulation.series import mr_series
from tests.support.node import NodeProcess, destination
from tests.support.scans import save, volume


def main(studies: int = 200, senders: int = 20) -> None:
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.Pool(senders) as pool, closing(Pacs()) as pacs:
        folders = [Path(scratch, str(number)) for number in range(studies)]
        for number, folder in enumerate(folders):
            save(mr_series(volume(step_mm=4), PatientID=f"P{number}"), folder)
        with closing(NodeProcess(Path(scratch), destination(pacs.port), quiet_seconds=10)) as node:
            node.start()
            sending = pool.starmap_async(send, [(node.peer, folder) for folder in folders], chunksize=1)
            echoes, memory, started = [], {}, time.monotonic()
            while len(pacs.objects) < 3 * studies and time.monotonic() - started < 20 * studies:
                before = time.monotonic()
                echo("PACS", node.peer)
                echoes.append(time.monotonic() - before)
                memory[len(pacs.objects) * 4 // (3 * studies)] = (
                    memory_mb(node.process.pid),
                    memory_mb(node.worker_pid()),
                )
                time.sleep(0.5)
            reported = {one.StudyInstanceUID for one in pacs.objects if one.Modality == "SR"}
            failed = sum(map(bool, sending.get()))
            print(f"{studies} studies from {senders} senders: {failed} sends failed, {len(reported)} reported")
            print(f"{len(echoes)} C-ECHOs: median {np.median(echoes):.3f} s, slowest {max(echoes):.3f} s")
            print(f"Memory in MB (node, worker) at the end of each quarter: {list(memory.values())[:4]}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
