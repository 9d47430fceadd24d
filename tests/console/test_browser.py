import subprocess

import requests
from playwright.sync_api import expect

from bmcad.simulation.pacs import LOOPBACK, free_port
from tests.support.node import BMCAD, destination
from tests.support.scans import LARGE, NEW, conclusion, exam, report_on


def test_a_reader_rejects_a_new_lesion_and_the_amended_report_reaches_the_pacs(page, start_node, pacs):
    port, password = free_port(), "a long enough password"
    node, address = start_node(destination(pacs.port) + f"[console]\nport = {port}\n"), f"http://{LOOPBACK}:{port}"
    subprocess.run([*BMCAD, "users", "add", "reader", "--config", node.config], input=password, text=True, check=True)
    follow_up = exam(LARGE, NEW, date="20260330", moved=1)
    pacs.send(node.peer, exam(LARGE) + follow_up)
    assert "PD" in conclusion(report_on(pacs, follow_up))
    assert requests.get(f"{address}/healthz", timeout=9).text == "ok\n"
    expect.set_options(timeout=60_000)
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))

    page.goto(address)
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type("reader")
    page.keyboard.press("Tab")
    page.keyboard.type(f"{password}\n")
    page.get_by_role("link", name="Generated Patient").first.click()
    expect(page.locator("#headline")).to_contain_text("PD")
    page.get_by_alt_text("Lesion 2").last.click()
    page.wait_for_url("**/exams/*")
    for key in ("ArrowUp", "ArrowUp", "o"):
        page.keyboard.press(key)
    assert all(
        "outlines=&" in pane.get_attribute("src") and "step=2" in pane.get_attribute("src")
        for pane in page.locator(".pane img").all()
    )
    page.wait_for_function("() => [...document.images].every((image) => image.complete)")
    page.keyboard.press("m")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("already outlined, as lesion 2")
    page.goto(f"{address}/patients/1")
    page.get_by_role("button", name="Reject lesion 2").click()
    expect(page.locator("#headline")).to_contain_text("SD")
    expect(page.get_by_label("Draft")).to_contain_text("PD becomes SD")
    page.get_by_role("button", name="Send amended reports").click()
    assert "SD" in conclusion(report_on(pacs, follow_up, count=2))
    assert problems == []
