"""The console through a real browser: its lists on a large tracker, and the viewer on a large exam."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from sqlalchemy import insert, update

from benchmarks.scale import fill, many_lesions
from bmcad.admin import users
from bmcad.config import Config, Console
from bmcad.console.app import create_app
from bmcad.imaging.volume import UPRIGHT, Grid
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.record import record
from bmcad.pipeline.report import issue_reports
from bmcad.service.web import serve_http
from bmcad.simulation.pacs import LOOPBACK, free_port
from bmcad.simulation.series import mr_series
from bmcad.storage import heads
from bmcad.storage.audit import Action
from bmcad.storage.states import UserRole
from bmcad.storage.store import Store
from bmcad.storage.tables import AuditRow, DeliveryRow, JobRow
from tests.support.console import PASSWORD, ViewerPage, log_in_at
from tests.support.scans import LARGE, NEW, save, volume

EXAMS, EVENTS = 100_000, 1_000_000
LARGE_SHAPE, LARGE_SPACING_MM = (300, 512, 512), (0.6, 0.45, 0.45)
LISTS = (
    "/",
    "/?page=900",
    "/?state=held",
    "/?state=all&order=newest&since=2026-01-01",
    "/?q=generated+number+777",
    "/?q=generated",
    "/?q=nobody",
    "/admin",
    "/admin/studies",
    "/admin/audit",
    "/admin/audit?page=10000",
    "/admin/audit?user=reader3&action=view",
    "/admin/audit?user=reader3&action=erasure",
    "/admin/audit?patient=P777",
    "/admin/audit?patient=generated",
    "/admin/audit?since=2025-01-01&until=2025-01-02",
    "/admin/audit?until=2026-01-01",
)
NEXT_SLICE = """(key) => new Promise((done) => {
    const start = performance.now();
    new MutationObserver((_, observer) => {
        observer.disconnect();
        requestAnimationFrame(() => done(performance.now() - start));
    }).observe(document.getElementById("main"), { attributeFilter: ["data-slice"] });
    const slider = document.querySelector("[name=slice]");
    if (typeof key === "string") document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    else { slider.value = key; slider.dispatchEvent(new Event("input", { bubbles: true })); }
})"""


def fill_trail(store: Store) -> None:
    actions, start = [action for action in Action if action is not Action.ERASURE], time.time() - 1000 * 86400
    with store.write() as session:
        session.execute(update(DeliveryRow).where(DeliveryRow.report_id % 50 == 0).values(state="held"))
        session.execute(update(JobRow).where(JobRow.id % 5 == 0).values(state="skipped"))
        events = [
            {"at": start + 86.4 * n, "actor": f"reader{n % 7}", "action": actions[n % len(actions)]}
            | {"patient_id": 10 + n // 40, "detail": f"exam {n // 10}"}
            for n in range(EVENTS)
        ]
        session.execute(insert(AuditRow), events)


def large_exam(store: Store, folder: Path) -> int:
    """A follow-up of a generated head. The head has moved, so the prior's slices are oblique."""
    pipeline = Pipeline(store, Config())
    steps = UPRIGHT * LARGE_SPACING_MM
    grid = Grid.build(LARGE_SHAPE, steps, -steps @ LARGE_SHAPE / 2)
    for date, lesions, moved in (("20260105", (LARGE,), 0), ("20260330", (LARGE, NEW), 1)):
        image = volume(lesions, moved=moved, step_mm=1).resample(grid)
        outcome = pipeline.examine(save(mr_series(image, StudyDate=date), folder), final=True)
        shutil.rmtree(folder)
        with store.write() as transaction:
            exam = record(transaction, outcome, announce=False)
    issue_reports(store, Config(), exam.patient_id)
    return exam.id


def answer_ms(page: Page, address: str) -> float:
    times = []
    for _ in range(3):
        assert (answer := page.goto(address, wait_until="networkidle")) and answer.ok
        times.append(page.evaluate("performance.getEntriesByType('navigation')[0].responseEnd"))
    return statistics.median(times)


def time_viewer(page: Page, address: str, name: str) -> None:
    heads._pixels_at.cache_clear()
    start = time.perf_counter()
    page.goto(address)
    viewer = ViewerPage(page)
    print(f"{name} opens in {time.perf_counter() - start:.2f} s")
    count = int(page.get_by_label("Slice").get_attribute("max") or 0)
    for how, keys, steps in (
        ("the next slice", (), ["ArrowDown"] * 40),
        ("a far slice", (), range(3, count, 7)),
        ("the next sagittal slice", ("3",), ["ArrowUp"] * 40),
        ("the next subtracted MIP", ("s", "t"), ["ArrowUp"] * 40),
    ):
        viewer.press(*keys)
        times = []
        for step in steps:
            times.append(page.evaluate(NEXT_SLICE, step))
            page.wait_for_timeout(60)
        print(f"  {how}: {statistics.median(times):.0f} ms, at worst {max(times):.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        store, config = Store(Path(scratch, "data"), create=True), Config(console=Console(port=free_port()))
        assert config.console
        fill(store, EXAMS)
        fill_trail(store)
        large, (patient, exam) = large_exam(store, Path(scratch, "images")), many_lesions(store)
        users.add_user(store, "admin", UserRole.ADMIN, PASSWORD, "admin")
        server, root = (
            serve_http(config.console, create_app(store, config), lambda: None),
            f"http://{LOOPBACK}:{config.console.port}",
        )
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = log_in_at(browser.new_page(viewport={"width": 1280, "height": 800}), root, "admin")
        for path in (*LISTS, f"/patients/{patient}"):
            print(f"{path}: {answer_ms(page, root + path):.0f} ms")
        time_viewer(page, f"{root}/exams/{large}", "512 x 512 x 300, with its prior,")
        time_viewer(page, f"{root}/exams/{exam}", "The twentieth exam with 50 lesions")
        server.stop()
