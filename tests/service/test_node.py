"""`bmcad serve` as a PACS and an administrator meet it."""

import json
import os
import signal
import sqlite3
import urllib.request
from contextlib import closing

import requests
from pydicom.uid import generate_uid

from bmcad.simulation.pacs import LOOPBACK, Pacs, free_port
from tests.support.needs import until
from tests.support.node import destination
from tests.support.scans import LARGE, NEW, SHRUNK, conclusion, exam, is_report, named, report_on


def test_a_course_with_a_decision_an_echo_of_results_and_a_second_sending(start_node, pacs, tmp_path):
    node = start_node(destination(pacs.port))
    baseline, follow_up = exam(LARGE), exam(SHRUNK, NEW, date="20260330", moved=1)
    pacs.send(node.peer, baseline)
    assert conclusion(report_on(pacs, baseline)) == "Baseline: 1 enhancing lesion"
    pacs.send(node.peer, follow_up)
    first = report_on(pacs, follow_up)
    assert "PD" in conclusion(first)
    assert [one.Modality for one in pacs.objects] == ["SEG", "OT", "SR"] * 2

    assert set(pacs.send(node.peer, [*pacs.objects, *follow_up])) == {0}
    assert node.settle()["queue"]["done"] == 2
    assert len(pacs.objects) == 6

    assert "PR (partial response" in node.command("decide", "reject", "GENERATED-1", 2).stdout
    node.command("decide", "send", "GENERATED-1")
    amended = report_on(pacs, follow_up, count=2)
    assert "PR" in conclusion(amended)
    assert first.SOPInstanceUID in named(amended, "Comment")[0].TextValue
    assert "Lesion 2 is not a lesion" in node.command("show", "GENERATED-1", "--plot", tmp_path / "plot.png").stdout
    node.command("export", "--out", tmp_path / "all.json")
    assert json.loads((tmp_path / "all.json").read_text())[0]["exams"][1]["response"]["diameter"] == "PR"

    assert node.command("check").returncode == 0
    assert "is running" in node.command("status").stdout
    assert "already using" in node.command("serve").stderr
    assert node.command("backup", tmp_path / "backup").returncode == 0
    assert until(node.notice) == b"WATCHDOG=1"
    node.process.terminate()
    assert node.process.wait(30) == 0
    assert "not an empty folder" in node.command("restore", tmp_path / "backup").stderr
    node.data.rename(tmp_path / "lost")
    node.command("restore", tmp_path / "backup")
    third = exam(SHRUNK, NEW, date="20260601", moved=2)
    pacs.send(node.start().peer, third)
    assert "PR (partial response)" in conclusion(report_on(pacs, third))


def test_a_pause_in_mid_series_gives_one_result_and_a_longer_one_a_replaced_notice(start_node, pacs):
    node = start_node(destination(pacs.port), incomplete_seconds=6)
    paused, late = exam(LARGE), exam(LARGE, PatientID="LATE")
    pacs.send(node.peer, paused[:45])
    until(lambda: node.status()["queue"]["waiting"])
    for image in paused[45:48]:
        pacs.send(node.peer, [image])
    pacs.send(node.peer, paused[48:] + late[:20] + late[22:])
    assert "1 enhancing lesion" in conclusion(report_on(pacs, paused))
    notice = report_on(pacs, late)
    assert conclusion(notice).startswith("Not analysed")
    assert "slices are missing" in named(notice, "Reason")[0].TextValue
    assert "slices are missing" in node.command("status").stdout
    pacs.send(node.peer, late[20:22])
    assert notice.SOPInstanceUID in named(report_on(pacs, late, count=2), "Comment")[0].TextValue
    assert sum(map(is_report, pacs.objects)) == 3


def test_priors_that_arrive_together_amend_once_and_a_corrected_id_moves_the_exam(start_node, pacs):
    node = start_node(destination(pacs.port, 'objects = ["sr"]'), quiet_seconds=2)
    latest, priors = (
        exam(SHRUNK, date="20260901", moved=1),
        [exam(LARGE, date=f"20260{month}01") for month in (1, 3, 5)],
    )
    pacs.send(node.peer, latest)
    report_on(pacs, latest)
    pacs.send(node.peer, [image for prior in priors for image in prior])
    node.settle()
    assert len(pacs.objects) == 5
    assert "PR" in conclusion(report_on(pacs, latest, count=2))

    for image in latest:
        image.PatientID, image.SOPInstanceUID = "CORRECTED", generate_uid()
    pacs.send(node.peer, latest)
    moved = report_on(pacs, latest, count=3)
    assert (moved.PatientID, conclusion(moved)) == ("CORRECTED", "Baseline: 1 enhancing lesion")
    assert "2026-09-01" not in node.command("show", "GENERATED-1").stdout


def test_a_killed_worker_a_locked_tracker_and_a_killed_node_lose_nothing(start_node):
    port = free_port()
    node = start_node(destination(port))
    first, second = exam(LARGE), exam(LARGE, PatientID="SECOND")
    with closing(Pacs()) as sender:
        sender.send(node.peer, first)
        until(lambda: node.status()["queue"]["queued"])
        os.kill(node.worker_pid(), signal.SIGKILL)
        with closing(sqlite3.connect(node.data / "tracker.sqlite")) as other:
            other.execute("BEGIN IMMEDIATE")
            until(node.worker_pid)
        until(lambda: node.status()["destinations"][0]["error"])
        sender.send(node.peer, second)
    node.close()
    with closing(Pacs(port)) as pacs:
        node.start().command("retry")
        node.settle()
        assert sorted(one.Modality for one in pacs.objects) == ["OT", "OT", "SEG", "SEG", "SR", "SR"]


def test_a_study_that_keeps_hanging_the_worker_fails_and_can_be_retried(start_node, pacs):
    node = start_node(destination(pacs.port) + "[analysis]\ntimeout_seconds = 0.001\n")
    images = exam(LARGE)
    pacs.send(node.peer, images)
    (problem,) = until(lambda: node.status()["problems"])
    assert (problem["state"], "took longer" in problem["reason"]) == ("failed", True)
    node.close()
    node = start_node(destination(pacs.port))
    node.command("retry", problem["job"])
    assert "1 enhancing lesion" in conclusion(report_on(pacs, images))


def test_no_identifier_reaches_a_log_a_metric_or_a_file_name_and_erasing_leaves_none(start_node, pacs):
    secrets = {"PatientName": "Zyxwart^Quillon", "PatientID": "QZ8675309", "PatientBirthDate": "19470823"}
    web = free_port()
    node = start_node(destination(free_port()) + f"[monitoring]\nport = {web}\n", incomplete_seconds=0.5)
    good, corrupt = exam(LARGE, **secrets), exam(**secrets, SeriesDescription="T1 post Zyxwart", date="20260202")
    corrupt[9].PixelData = b"QZ8675309 "
    odd = exam(**secrets, SeriesDescription="T2 Zyxwart", PatientSex="ZYXWART", SeriesNumber=None, date="20260303")[:3]
    nameless = exam(**secrets, SeriesInstanceUID=None)[:1]
    pacs.send(node.peer, [*good, *corrupt, *odd, *nameless, *exam(LARGE, PatientID="KEPT")])
    until(lambda: [node.status()["queue"][state] for state in ("done", "failed", "skipped")] == [2, 1, 1])
    until(lambda: node.status()["destinations"][0]["pending"] == 8 and node.status()["destinations"][0]["error"])

    pages = [
        urllib.request.urlopen(f"http://{LOOPBACK}:{web}/{path}").read().decode() for path in ("healthz", "metrics")
    ]
    assert pages[0] == "ok\n"
    assert 'bmcad_studies{state="failed"} 1.0' in pages[1]
    assert "cannot be decoded" in node.log.read_text()
    exposed = " ".join(
        [*pages, node.log.read_text(), node.command("status", "--json").stdout, *map(str, node.data.rglob("*"))]
    )
    words = ["Zyxwart", "ZYXWART", "Quillon", "QZ8675309", "19470823", "1947-08-23"]
    assert [word for word in words if word in exposed] == []

    assert "Erased 3 studies" in node.command("erase", "QZ8675309", "--yes").stdout
    stored = b"".join(path.read_bytes() for path in node.data.rglob("*") if path.is_file())
    assert [word for word in words if word.encode() in stored] == []
    assert "1 enhancing lesion" in node.command("show", "KEPT").stdout


def test_a_damaged_head_raises_an_alert_with_the_job_to_retry_and_a_hangup_changes_nothing(start_node, pacs):
    def health():
        return requests.get(f"http://{LOOPBACK}:{web}/healthz", timeout=30)

    web = free_port()
    node = start_node(destination(pacs.port) + f"[monitoring]\nport = {web}\n")
    baseline = exam(LARGE, StudyInstanceUID="1.2.003.04", SeriesInstanceUID="1.2.003.04.05")
    pacs.send(node.peer, baseline)
    node.settle()
    worker = node.worker_pid()
    os.killpg(node.process.pid, signal.SIGHUP)
    assert (health().status_code, node.worker_pid()) == (200, worker)
    assert all(" INFO " in line for line in node.log.read_text().splitlines())
    assert "runs on cpu in" in node.log.read_text() or "runs on cuda" in node.log.read_text()
    assert node.status()["device"] in node.log.read_text()

    head = max(node.data.rglob("head-*"), key=lambda path: path.stat().st_size)
    os.truncate(head, head.stat().st_size // 2)
    until(lambda: health().status_code == 503)
    (problem,) = node.status()["problems"]
    assert (problem["state"], "retry the job" in problem["reason"]) == ("damaged", True)
    checked = node.command("check", "--deep")
    assert (checked.returncode, f"job {problem['job']}: the stored head is damaged" in checked.stdout) == (1, True)

    follow_up = exam(SHRUNK, date="20260330", moved=1)
    node.close()
    pacs.send(node.start().peer, follow_up)
    until(lambda: node.status()["report_problems"])
    node.command("retry", problem["job"])
    assert "PR" in conclusion(report_on(pacs, follow_up))
    until(lambda: health().status_code == 200)
