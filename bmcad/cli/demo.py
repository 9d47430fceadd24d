"""`bmcad demo`: a node and a small PACS on loopback, and a generated patient's two exams."""

import logging
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset

from bmcad.config import Config, Destination, Node, Peer
from bmcad.service.daemon import running_node
from bmcad.service.logs import start_logging
from bmcad.simulation.head import generate_head, motion, scan
from bmcad.simulation.lesions import Lesion
from bmcad.simulation.pacs import LOOPBACK, Pacs, free_port
from bmcad.simulation.series import mr_series

FRONTAL, PARIETAL, CEREBELLAR = (-28.0, -38.0, 26.0), (30.0, 30.0, 34.0), (-22.0, 44.0, -38.0)
EXAMS = {
    "baseline": ("20260105", [Lesion(FRONTAL, 20, 2.1, seed=2), Lesion(PARIETAL, 12, 1.9, seed=3)]),
    "follow-up": (
        "20260330",
        [Lesion(FRONTAL, 13, 2.1, seed=2), Lesion(PARIETAL, 7, 1.9, seed=3), Lesion(CEREBELLAR, 9, 2.0, seed=5)],
    ),
}
FILE_NAMES = {"SEG": "seg", "SR": "sr", "OT": "picture"}


def run_demo(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    start_logging(logging.WARNING)
    print("Starting a node and a small PACS on loopback...", flush=True)
    with tempfile.TemporaryDirectory(prefix="bmcad-") as folder, closing(Pacs()) as pacs:
        node = Node(
            port=free_port(), data_dir=Path(folder), quiet_seconds=1, allowed_callers=(pacs.title,), min_free_gb=0
        )
        destination = Destination(name="pacs", ae_title=pacs.title, host=LOOPBACK, port=pacs.port)
        with running_node(Config(node=node, destinations=(destination,)), assume_t1c=True):
            head = generate_head(seed=1)
            for seed, (name, (date, lesions)) in enumerate(EXAMS.items()):
                images = mr_series(
                    scan(head, lesions, move=motion(np.random.default_rng(seed)), seed=seed), StudyDate=date
                )
                print(
                    f"\nSending the {name}: a generated head with {len(lesions)} simulated lesions",
                    flush=True,
                )
                pacs.send(Peer(ae_title=node.ae_title, host=LOOPBACK, port=node.port), images)
                _collect(pacs, images[0].StudyInstanceUID, name, out)
    print(f"\nSaved the objects and summary.png in {out}")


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
