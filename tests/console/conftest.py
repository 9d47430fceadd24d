import pytest

from bmcad.admin import users
from bmcad.console.app import create_app
from bmcad.service.web import serve_http
from bmcad.simulation.pacs import LOOPBACK, free_port
from tests.support.console import NAME, PASSWORD, SETTINGS, log_in_at, post
from tests.support.known import A, B, C, KnownPatient
from tests.support.needs import program


@pytest.fixture
def patient(store):
    """PD by a new lesion at B, with a weak candidate at C."""
    patient = KnownPatient(store, PatientName=NAME)
    patient.first = patient.add(0, (A, 20))
    patient.second = patient.add(60, (A, 19), (B, 9), weak=[(C, 9)], AccessionNumber='A"&77')
    patient.report()
    return patient


@pytest.fixture
def app(store):
    return create_app(store, SETTINGS)


@pytest.fixture
def log_in(app, store):
    def as_role(role):
        users.add_user(store, role, role, PASSWORD, "installer")
        client = app.test_client()
        assert post(client, "/login", name=role.upper(), password=PASSWORD).status_code == 302
        return client

    return as_role


class Served:
    """The console on a real socket, with no node behind it."""

    def __init__(self, store):
        self.store, self.port, self.server = store, free_port(), None
        self.address = f"http://{LOOPBACK}:{self.port}"
        self.restart()

    def restart(self, config=SETTINGS):
        self.stop()
        listener = config.console.model_copy(update={"port": self.port})
        self.server = serve_http(listener, create_app(self.store, config), lambda: None)

    def stop(self):
        if self.server:
            self.server.stop()


@pytest.fixture
def served(store):
    for role in ("reader", "admin"):
        users.add_user(store, role, role, PASSWORD, "installer")
    running = Served(store)
    yield running
    running.stop()


@pytest.fixture(scope="module")
def browser():
    """With no WebGL, as on a hospital's desktop."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    chromium, flags = program("chromium", "chromium"), ["--disable-3d-apis", "--disable-gpu", "--disable-quic"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=flags) as opened:
        yield opened


@pytest.fixture
def new_page(browser):
    """Each has its own cookies. An error in a script, or a breach of the page's policy, fails the test."""
    contexts, problems = [], []

    def open_page():
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 800}))
        page = contexts[-1].new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def visit(served, new_page):
    return lambda path, name="reader": log_in_at(new_page(), served.address + path, name)
