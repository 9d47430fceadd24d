"""`bmcad demo`: a node and a small PACS on loopback, and a generated patient's two exams."""

import logging
import secrets
import signal
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from PIL import Image
from pydicom import Dataset

from bmcad.admin.status import is_working, node_status
from bmcad.admin.users import add_user
from bmcad.config import Config, Console, Destination, Node, Peer
from bmcad.console.app import create_app
from bmcad.errors import BmcadError
from bmcad.service.daemon import running_node
from bmcad.service.logs import start_logging
from bmcad.simulation.pacs import LOOPBACK, Pacs, free_port
from bmcad.simulation.patients import FIRST, OTHERS
from bmcad.storage.states import UserRole
from bmcad.storage.store import Store

POLL_SECONDS = 0.2
FILE_NAMES = {"SEG": "seg", "SR": "sr", "OT": "picture"}


def run_demo(out: Path, with_console: bool) -> None:
    out.mkdir(parents=True, exist_ok=True)
    start_logging(logging.WARNING)
    print("Starting a node and a small PACS on loopback...", flush=True)
    with tempfile.TemporaryDirectory(prefix="bmcad-") as folder, closing(Pacs()) as pacs:
        config = Config(
            node=Node(
                port=free_port(), data_dir=Path(folder), quiet_seconds=1, allowed_callers=(pacs.title,), min_free_gb=0
            ),
            destinations=(Destination(name="pacs", ae_title=pacs.title, host=LOOPBACK, port=pacs.port),),
            console=Console(port=free_port()) if with_console else None,
        )
        node = Peer(ae_title=config.node.ae_title, host=LOOPBACK, port=config.node.port)
        with running_node(config, create_app, assume_t1c=True), closing(Store(Path(folder))) as store:
            for name, images in zip(("baseline", "follow-up"), FIRST.exams(), strict=True):
                print(f"\nSending the {name}: a generated head with simulated lesions", flush=True)
                pacs.send(node, images)
                wait_while_working(store, config)
                _collect(pacs, images[0].StudyInstanceUID, name, out)
            print(f"\nSaved the objects and summary.png in {out}", flush=True)
            if config.console:
                _keep_console_open(pacs, node, store, config)


def wait_while_working(store: Store, config: Config) -> None:
    """For as long as it takes: the node itself gives up on a study that hangs."""
    while is_working(status := node_status(store, config)):
        if problems := status["report_problems"]:
            raise BmcadError(f"the reports cannot be written: {problems[0]}")
        time.sleep(POLL_SECONDS)


def _keep_console_open(pacs: Pacs, node: Peer, store: Store, config: Config) -> None:
    assert config.console
    for patient in OTHERS:
        print(f"Sending generated patient {patient.number}...", flush=True)
        for images in patient.exams():
            pacs.send(node, images)
    wait_while_working(store, config)
    password = secrets.token_urlsafe(12)
    add_user(store, "demo", UserRole.ADMIN, password, author="demo")
    print(f"\nThe console is at http://{config.console.host}:{config.console.port}/")
    print(f"Log in as demo, with the password {password}")
    print("Both last until you press Ctrl-C.", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()


def _collect(pacs: Pacs, study_uid: str, name: str, out: Path) -> None:
    (report,) = pacs.wait_for(lambda one: one.StudyInstanceUID == study_uid and one.Modality == "SR")
    for dataset in pacs.wait_for(lambda one: one.StudyInstanceUID == study_uid):
        path = out / f"{name}-{FILE_NAMES[dataset.Modality]}.dcm"
        dataset.save_as(path, enforce_file_format=True)
        print(f"  Received {dataset.SOPClassUID.name}: {path}")
        if dataset.Modality == "OT":
            Image.fromarray(dataset.pixel_array).save(out / "summary.png")
    for line in _summary(report):
        print(f"  {line}", flush=True)


def _summary(report: Dataset) -> list[str]:
    items = (item for section in report.ContentSequence for item in section.get("ContentSequence", []))
    wanted = ("Conclusion", "Reason", "Finding")
    return [
        item.TextValue
        for item in items
        if item.ValueType == "TEXT" and item.ConceptNameCodeSequence[0].CodeMeaning in wanted
    ]
