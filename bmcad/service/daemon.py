"""The node: it starts the parts, tells systemd how they are, and stops them."""

import datetime as dt
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from wsgiref.types import WSGIApplication

import filelock
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from bmcad import __version__
from bmcad.admin.status import disk_problem
from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.network.receive import listen
from bmcad.service.auditor import Auditor
from bmcad.service.commitments import Commitments
from bmcad.service.deliveries import deliver
from bmcad.service.dispatch import Dispatcher
from bmcad.service.intake import Intake
from bmcad.service.retrievals import fetch_priors
from bmcad.service.web import metrics_app, serve_http
from bmcad.service.worker import Worker
from bmcad.storage import durable
from bmcad.storage.store import LOCK, Store

log = logging.getLogger(__name__)

QUIET_CHECK_SECONDS = 0.05
OTHER_TASKS = 6
"""Those that the scheduler runs beside the deliveries. Each has a thread, so that none waits for another."""

type ConsoleFactory = Callable[[Store, Config], WSGIApplication]


@contextmanager
def running_node(
    config: Config, console: ConsoleFactory | None = None, assume_t1c: bool = False
) -> Iterator[Callable[[], bool]]:
    """Yields, once the node is listening, a test of whether its threads are all alive."""
    node = config.node
    if not node.allowed_callers:
        raise BmcadError('node.allowed_callers is empty; list the AE titles that may send, such as ["PACS"]')
    with ExitStack() as stack:
        stack.enter_context(_only_node(config))
        store = stack.enter_context(closing(Store(node.data_dir, create=True)))
        intake, worker = Intake(store, node), Worker(config, assume_t1c)
        auditor, commitments = Auditor(store), Commitments(store, config)
        stack.callback(worker.stop)
        worker.start()

        scheduler = BackgroundScheduler(
            executors={"default": ThreadPoolExecutor(len(config.destinations) + OTHER_TASKS)},
            job_defaults={"coalesce": True, "misfire_grace_time": None},
            timezone=dt.UTC,
        )
        transfers = [
            scheduler.add_job(transfer, "interval", seconds=1)
            for transfer in (
                partial(fetch_priors, store, config, intake),
                *(partial(deliver, store, node.ae_title, one) for one in config.destinations),
            )
        ]

        def run_transfers_now() -> None:
            for transfer in transfers:
                transfer.modify(next_run_time=dt.datetime.now(dt.UTC))

        dispatcher = Dispatcher(store, worker, run_transfers_now)

        def take_up_quiet_studies() -> None:
            if intake.queue_quiet_studies():
                dispatcher.wake.set()

        def problem() -> str | None:
            if not dispatcher.is_alive():
                return "the dispatcher has stopped"
            return disk_problem(store, config) or dispatcher.problem or auditor.problem()

        scheduler.add_job(take_up_quiet_studies, "interval", seconds=QUIET_CHECK_SECONDS)
        scheduler.add_job(intake.delete_old_images, "interval", hours=1, next_run_time=dt.datetime.now(dt.UTC))
        for task in (auditor.step, intake.notices.save, commitments.answer_those_due):
            scheduler.add_job(task, "interval", seconds=1, next_run_time=dt.datetime.now(dt.UTC))
        stack.callback(intake.notices.save)
        server = listen(node, config.callers, intake.receiver, commitments.handlers)
        receiver = threading.Thread(target=server.serve_forever, args=(0.1,), name="receiver", daemon=True)
        scheduler.start()
        stack.callback(scheduler.shutdown, wait=False)
        dispatcher.start()
        stack.callback(dispatcher.join, 5)
        stack.callback(worker.stop)
        stack.callback(dispatcher.stopping.set)
        receiver.start()
        stack.callback(server.ae.shutdown)
        if config.monitoring:
            stack.callback(serve_http(config.monitoring, metrics_app(config, intake), problem).stop)
        if config.console and console:
            stack.callback(serve_http(config.console, console(store, config), problem, config.console.tls).stop)
        log.info("bmcad %s is listening as %s on %s:%d", __version__, node.ae_title, node.host, node.port)
        yield lambda: dispatcher.is_alive() and receiver.is_alive()


@contextmanager
def _only_node(config: Config) -> Iterator[None]:
    folder = config.node.data_dir
    try:
        durable.make_folder(folder)
        lock = filelock.FileLock(folder / LOCK, mode=0o600).acquire(timeout=1)
    except filelock.Timeout as error:
        raise BmcadError(
            f"another bmcad is already using {folder}; stop it, or choose another node.data_dir"
        ) from error
    except OSError as error:
        raise BmcadError(f"the data folder {folder} cannot be used: {error.strerror}; check its owner") from error
    with lock:
        yield


def serve(config: Config, console: ConsoleFactory | None) -> None:
    """Run until SIGTERM or SIGINT."""
    os.umask(0o077)
    # A closed terminal or a log rotator sends this. The worker inherits the setting.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with running_node(config, console) as is_alive:
        _notify("READY=1")
        while not stop.wait(min(int(os.environ.get("WATCHDOG_USEC", 4_000_000)) / 4e6, 1)):
            if not is_alive():
                raise BmcadError("a part of the node has stopped; see the log above")
            _notify("WATCHDOG=1")
        _notify("STOPPING=1")
    log.info("Stopped")


def _notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
