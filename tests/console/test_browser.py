"""The console of a running node."""

import subprocess

import numpy as np
import requests
from playwright.sync_api import expect

from bmcad.simulation.pacs import LOOPBACK, free_port
from tests.support.console import PASSWORD, ViewerPage, log_in_at
from tests.support.node import BMCAD, destination
from tests.support.scans import LARGE, conclusion, exam, report_on


def test_an_edited_outline_reaches_the_pacs_as_an_amended_seg(new_page, start_node, pacs):
    port = free_port()
    node, address = start_node(destination(pacs.port) + f"[console]\nport = {port}\n"), f"http://{LOOPBACK}:{port}"
    images = exam(LARGE)
    pacs.send(node.peer, images)
    adding = [*BMCAD, "users", "add", "reader", "--role", "reader", "--config", node.config]
    subprocess.run(adding, input=PASSWORD, text=True, check=True)
    assert "Baseline" in conclusion(report_on(pacs, images))
    assert requests.get(f"{address}/healthz", timeout=9).text == "ok\n"

    page = log_in_at(new_page(), address, "reader")
    page.get_by_role("link", name="Generated Patient").click()
    viewer = ViewerPage(page)
    viewer.press("ArrowRight")
    scene, (_, index) = page.request.get(f"{page.url}/scene").json(), viewer.slices()[0]
    plane = page.request.get(f"{address}{scene['layers']['exam']['url']}&axis=0&index={index}").body()
    shown = np.frombuffer(plane, "<u2").reshape(scene["shape"][1:])
    (source,) = (one.pixel_array for one in images if one.InstanceNumber == scene["imageNumbers"]["numbers"][index])
    offsets = np.ndindex(*(np.subtract(source.shape, shown.shape) + 1))
    assert any(np.array_equal(source[row:, column:][: len(shown), : shown.shape[1]], shown) for row, column in offsets)

    viewer.press("b")
    viewer.drag((0, 0), (18 * viewer.per_mm, 0))
    viewer.press("Enter")
    page.get_by_role("button", name="Send amended reports").click()
    expect(page.locator("#outcome")).to_contain_text("stored at pacs")
    first, amended = (seg.pixel_array.max(0) for seg in pacs.wait_for(lambda one: one.Modality == "SEG", 2))
    assert (amended >= first).mean() > 0.9999
    centre = np.argwhere(first).mean(0)
    assert np.allclose(np.argwhere(amended)[np.argwhere(amended)[:, 1].argmax()] - centre, (0, 19), atol=2)
