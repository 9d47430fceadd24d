import gc
import os
import tempfile
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from bmcad.config import Config
from bmcad.imaging.registration import Registration
from bmcad.memory import reuse_freed_memory
from bmcad.pipeline import register
from bmcad.simulation.pacs import Pacs
from bmcad.storage.store import Store
from tests.support.needs import program, public_scans
from tests.support.node import NodeProcess

pytest_plugins = ["tests.support.archive", "tests.support.receiver"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
reuse_freed_memory()


def pytest_configure(config):
    """The first process makes the folder of answers, and every other inherits it."""
    if "BMCAD_TEST_ANSWERS" not in os.environ:
        answers = tempfile.TemporaryDirectory()
        config.add_cleanup(answers.cleanup)
        os.environ["BMCAD_TEST_ANSWERS"] = answers.name
        paths = [str(Path(__file__).parent / "support" / "remembering"), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def pytest_collection_finish():
    """A full collection over torch and every test module can stall a sender for longer than the node's quiet time."""
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    return public_scans()


@pytest.fixture(scope="session")
def real(data, tmp_path_factory):
    """The real DICOM, unpacked."""
    folder = tmp_path_factory.mktemp("real")
    for path in (data / "dicom").glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder / path.stem)
    return folder


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "data", create=True)) as opened:
        yield opened


@pytest.fixture(scope="session")
def pipeline(tmp_path_factory):
    from bmcad.pipeline.examine import Pipeline

    return Pipeline(Store(tmp_path_factory.mktemp("pipeline"), create=True), Config())


@pytest.fixture
def aligned_heads(monkeypatch):
    """For tests whose exams all show one head that has not moved."""
    monkeypatch.setattr(register, "register", lambda *_: Registration(np.eye(4), 1))


@pytest.fixture
def patient_with_a_report(store):
    from tests.support.known import A, B, KnownPatient

    patient = KnownPatient(store)
    patient.first_exam = patient.add(0, (A, 15), (B, 8))
    patient.report()
    return patient


@pytest.fixture
def pacs():
    with closing(Pacs()) as running:
        yield running


@pytest.fixture
def start_node(tmp_path):
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            closing(NodeProcess(tmp_path, *arguments, **options))
        ).start()


@pytest.fixture
def page():
    """With WebGL, which OHIF needs."""
    from playwright.sync_api import sync_playwright

    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--ignore-gpu-blocklist", "--disable-quic"]
    chromium = program("chromium", "chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=flags) as browser:
        opened = browser.new_page(viewport={"width": 1366, "height": 800})
        opened.set_default_timeout(60_000)
        yield opened
