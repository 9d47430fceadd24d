"""The worker process, which keeps the model warm. Whatever befalls it, the receiver carries on."""

import contextlib
import logging
import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from bmcad.config import Config
from bmcad.errors import BmcadError, DamagedError
from bmcad.memory import collect_less_often, reuse_freed_memory
from bmcad.privacy import describe
from bmcad.service.logs import start_logging
from bmcad.storage.store import DAMAGED_DATABASE, DatabaseError

START_SECONDS = 300


class CrashError(BmcadError):
    """The task killed the worker, hung it, or hit a fault in bmcad."""


class StorageError(BmcadError):
    """The disk or the database failed. The task is not to blame."""


class Worker:
    def __init__(self, config: Config, assume_t1c: bool) -> None:
        self.config, self.assume_t1c = config, assume_t1c
        self.process: BaseProcess | None = None
        self.pipe: Connection

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        level = logging.getLogger("bmcad").getEffectiveLevel()
        self.process = context.Process(target=_serve, args=(theirs, self.config, self.assume_t1c, level), daemon=True)
        self.process.start()
        theirs.close()
        self._await(START_SECONDS)

    def run(self, task: str, key: int) -> None:
        if not (self.process and self.process.is_alive()):
            try:
                self.start()
            except BmcadError as error:
                raise StorageError(f"the worker cannot start: {error}") from error
        with contextlib.suppress(OSError):
            self.pipe.send((task, key))
        self._await(self.config.analysis.timeout_seconds)

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()

    def _await(self, seconds: float) -> None:
        try:
            if not self.pipe.poll(seconds):
                self.stop()
                raise CrashError(f"the analysis took longer than {seconds:g} s")
            failure = self.pipe.recv()
        except (EOFError, OSError) as error:
            self.stop()
            raise CrashError("the worker crashed or ran out of memory") from error
        if failure:
            raise failure


def _serve(pipe: Connection, config: Config, assume_t1c: bool, log_level: int) -> None:
    start_logging(log_level)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("800")
    reuse_freed_memory()
    collect_less_often()
    from bmcad.service.tasks import Tasks  # Only this process may import torch.

    try:
        tasks = Tasks(config, assume_t1c)
    except BmcadError as error:
        pipe.send(BmcadError(str(error)))
        return
    pipe.send(None)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            task, key = pipe.recv()
            pipe.send(_attempt(tasks, task, key))


def _attempt(tasks: object, task: str, key: int) -> BmcadError | None:
    try:
        getattr(tasks, task)(key)
    except DatabaseError as error:
        return StorageError(f"the tracker cannot be used: {error.orig}")
    except DamagedError as error:
        return StorageError(str(error)) if str(error) == DAMAGED_DATABASE else CrashError(str(error))
    except FileNotFoundError as error:
        return CrashError(f"a stored file is missing: {describe(error)}")
    except OSError as error:
        return StorageError(f"the data folder cannot be used: {error.strerror}")
    except Exception as error:  # One study must never stop the rest.
        return CrashError(f"a fault in bmcad: {describe(error)}")
    return None


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
