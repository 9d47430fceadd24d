"""Would this config work? Each failure names its fix."""

import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from bmcad.config import Config, Listener, Node
from bmcad.errors import BmcadError
from bmcad.network.peers import echo, tls_context
from bmcad.network.send import ping
from bmcad.progress import Progress, counted, silent
from bmcad.reporting.words import number_of
from bmcad.storage import damage, jobs
from bmcad.storage.store import DATABASE, Store, check_database


def run_checks(config: Config, deep: bool = False, progress: Progress = silent) -> Iterator[tuple[str, bool, str]]:
    """Each as (name, passed, detail). Nothing is created or changed."""
    title, has_tracker = config.node.ae_title, (config.node.data_dir / DATABASE).exists()
    checks: dict[str, Callable[[], str | None]] = {
        "config": partial(_settings, config),
        "storage": partial(_storage, config.node),
        **({"database": partial(_database, config.node, deep)} if has_tracker else {}),
        **({"stored files": partial(_files, config.node, progress)} if has_tracker and deep else {}),
        "ports": partial(_ports, config),
        "model": partial(_model, config),
        **{f"destination {one.name}": partial(ping, title, one) for one in config.destinations},
        **({"archive": partial(echo, title, config.archive)} if config.archive else {}),
    }
    for name, check in checks.items():
        try:
            yield name, True, check() or "it answers"
        except BmcadError as error:
            yield name, False, str(error)


def _settings(config: Config) -> str:
    if not config.node.allowed_callers:
        raise BmcadError('node.allowed_callers is empty; list the AE titles that may send, such as ["PACS"]')
    for tls in filter(None, (config.node.tls, config.console.tls if config.console else None)):
        tls_context(tls, server=True)
    return "valid" if config.destinations else "valid; with no destination, results are kept and not sent"


def _storage(node: Node) -> str:
    folder = next(path for path in (node.data_dir, *node.data_dir.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BmcadError(
            f"{folder} cannot be written: {error.strerror}; give it to this user, or change node.data_dir"
        ) from error
    if (node.data_dir / DATABASE).exists():
        Store(node.data_dir).close()
    free_gb = shutil.disk_usage(folder).free / 1e9
    if free_gb < node.min_free_gb:
        raise BmcadError(f"{free_gb:.1f} GB is free, under node.min_free_gb; free some, or lower node.keep_images_days")
    return f"{node.data_dir} can be written, with {free_gb:.0f} GB free"


def _database(node: Node, deep: bool) -> str:
    check_database(node.data_dir / DATABASE, deep)
    return "every page, index and key is sound" if deep else "every page is sound"


def _files(node: Node, progress: Progress) -> str:
    with closing(Store(node.data_dir)) as store:
        with store.read() as transaction:
            studies = jobs.every(transaction)
        problems = []
        for key, study_uid in counted(studies, "Checking stored files", progress):
            if files := damage.damaged_files(store, study_uid):
                which = f"{files[0]} and {len(files) - 1} more" if len(files) > 1 else files[0]
                problems.append(f"\n      job {key}: {damage.describe(store, study_uid, files)} ({which})")
    if problems:
        raise BmcadError(f"damaged in {number_of(len(problems), 'study', 'studies')}:{''.join(problems)}")
    return f"those of {number_of(len(studies), 'study', 'studies')} match their checksums"


def _ports(config: Config) -> str:
    if (config.node.data_dir / DATABASE).exists():
        with closing(Store(config.node.data_dir)) as store:
            if store.is_served():
                return "held by the running node"
    listeners: list[Node | Listener] = [config.node, *filter(None, (config.monitoring, config.console))]
    for listener in listeners:
        try:
            family = socket.AF_INET6 if ":" in listener.host else socket.AF_INET
            socket.create_server((listener.host, listener.port), family=family).close()
        except OSError as error:
            raise BmcadError(
                f"cannot listen on {listener.host}:{listener.port}: {error.strerror}; choose another"
            ) from error
    return "free"


def _model(config: Config) -> str:
    from bmcad.segmentation.brain import BrainMasker  # The daemon's own process must not import torch.
    from bmcad.segmentation.catalogue import load_model
    from bmcad.segmentation.device import describe, pick_device, why_not_the_gpu

    device = pick_device(config.analysis.device)
    BrainMasker(device)
    problem = why_not_the_gpu(config.analysis.device)
    return f"{load_model(config.analysis.model, device).name} loads, on {describe(device)}" + (
        f", though {problem}" if problem else ""
    )
