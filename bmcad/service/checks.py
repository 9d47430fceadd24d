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
from bmcad.storage.store import DATABASE, Store


def run_checks(config: Config) -> Iterator[tuple[str, bool, str]]:
    """Each as (name, passed, detail). Nothing is created or changed."""
    title = config.node.ae_title
    checks: dict[str, Callable[[], str | None]] = {
        "config": partial(_settings, config),
        "storage": partial(_storage, config.node),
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
    from bmcad.segmentation.device import pick_device, uses_bf16

    device = pick_device(config.analysis.device)
    BrainMasker(device)
    precision = "bf16" if uses_bf16(device) else "fp32"
    return f"{load_model(config.analysis.model, device).name} loads, on {device.type} in {precision}"
