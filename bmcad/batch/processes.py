"""Cases shared out among processes. One that dies costs no other case its result."""

import multiprocessing
import os
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import torch

from bmcad.batch.cases import Case
from bmcad.batch.folder import ResultFolder
from bmcad.batch.intake import MOST_STARTS, Options
from bmcad.batch.worker import Finished, Worker, give_up
from bmcad.memory import collect_less_often, reuse_freed_memory
from bmcad.privacy import silence_libraries
from bmcad.storage.store import Store

_worker: Worker | None = None
"""That of this process, if it is one of a pool's."""


def in_processes(
    cases: Sequence[Case], jobs: int, store: Store, options: Options, folder: ResultFolder | None
) -> Iterator[Finished]:
    """After a death, each case that was under way is tried again alone, so that only the one at fault fails."""
    waiting, suspects, deaths = deque(cases), deque[Case](), Counter[str]()
    threads = max((os.process_cpu_count() or 1) // jobs, 1)
    while waiting or suspects:
        queue, at_once = (suspects, 1) if suspects else (waiting, jobs)
        running: dict[Future[Finished], Case] = {}
        with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn")) as pool:
            try:
                while queue or running:
                    while queue and len(running) < at_once:
                        running[pool.submit(_work, queue[0], store.folder, options, folder, threads)] = queue[0]
                        queue.popleft()
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        yield future.result()
                        del running[future]
            except BrokenProcessPool:
                deaths.update(case.name for case in running.values())
                for case in running.values():
                    if deaths[case.name] <= MOST_STARTS:
                        suspects.append(case)
                    else:
                        problem = f"its process died {deaths[case.name]} times; it may need more memory"
                        yield give_up(store, folder, case, problem)


def _work(case: Case, tracker: Path, options: Options, folder: ResultFolder | None, threads: int) -> Finished:
    global _worker
    if _worker is None:
        threading.Thread(target=_end_with_parent, daemon=True).start()
        silence_libraries()
        collect_less_often()
        reuse_freed_memory()
        torch.set_num_threads(threads)
        _worker = Worker(Store(tracker), options, folder)
    return _worker(case)


def _end_with_parent() -> None:
    """A run that is killed must leave nothing that still writes to its tracker."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
