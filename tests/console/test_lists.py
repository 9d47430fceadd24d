"""The reading list, the audit trail and the day's figures."""

import csv
import re
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError
from werkzeug.test import Client

from bmcad.admin.erase import erase
from bmcad.console import viewings
from bmcad.pipeline.report import issue_reports
from bmcad.review import sign_off
from bmcad.service.web import metrics_app
from bmcad.storage import audit, jobs, patients, reading_list
from bmcad.storage.states import JobState
from bmcad.storage.tables import AuditRow, ReadingRow
from tests.support.archive import attempt
from tests.support.console import PASSWORD, SETTINGS, post
from tests.support.known import A, B, KnownPatient
from tests.support.receiver import images
from tests.support.workload import skip_studies


def listed(client, **query):
    return [
        int(key) for key in re.findall(r'class="opens" href="/exams/(\d+)', client.get("/", query_string=query).text)
    ]


def state(patient, exam):
    with patient.store.read() as transaction:
        entry = reading_list.entries(transaction, [exam])[exam]
    return entry.state, entry.drafted_by or entry.reviewed_by


def test_urgency_sorts_over_all_pages_and_the_held_are_listed(log_in, patient, store):
    skip_studies(store, 106, announce=True)
    holding = SETTINGS.model_copy(update={"node": SETTINGS.node.model_copy(update={"hold_results": True})})
    with store.read() as transaction:
        others = patients.every(transaction)[1:]
    for key in others:
        issue_reports(store, holding, key)
    client = log_in("reader")
    pages = [listed(client, page=number) for number in (1, 2, 3)]
    assert (pages[0][0], pages[2][-1], len({key for page in pages for key in page})) == (
        patient.second,
        patient.first,
        108,
    )
    assert [len(listed(client, state="held", page=number)) for number in (1, 2, 3)] == [50, 50, 6]
    assert listed(client, category="PD") == [patient.second]
    assert listed(client, until="2026-05-01", order="newest") == [patient.second, patient.first]
    assert listed(client, since="2026-02-01", until="2026-05-01") == [patient.second]


def test_search_ignores_case_accents_and_the_order_of_names(log_in, patient, store):
    other = KnownPatient(store, PatientID="x-9", PatientName="MÜLLER^Jörg", SpecificCharacterSet="ISO_IR 192").add(
        0, (A, 12)
    )
    client, both = log_in("reader"), [patient.second, patient.first]
    found = {
        "jorg müller": [other],
        "Muller, J": [other],
        "X-9": [other],
        "known": both,
        'a"&7': both[:1],
        "%": [],
        "^": [],
    }
    assert {words: listed(client, q=words) for words in found} == found


def test_search_finds_studies_that_are_queued_or_were_dropped(log_in, receiver, pacs, store):
    peer, intake = receiver()
    kept, dropped = images()[:2]
    kept.PatientName, dropped.PatientName = "Queued^Ann", "Dropped^Ann"
    dropped.SOPClassUID = dropped.file_meta.MediaStorageSOPClassUID = "1.2.840.10008.5.1.4.1.1.128"
    pacs.send(peer, [kept, dropped])
    intake.notices.save()
    page = log_in("reader").get("/?q=ANN").text
    assert all(words in page for words in ("Queued Ann", "receiving", "Dropped Ann", "Positron Emission"))


def test_a_review_outlasts_the_readers_own_amendment_but_not_new_facts(patient, store):
    first, second = patient.first, patient.second
    assert state(patient, second) == ("unread", None)
    for exam in (first, second):
        sign_off.agree(store, patient.exam(exam), patient.course().history.patient.revision, "ann")
    patient.decide(lambda reader: reader.reject(2), send=False)
    assert (state(patient, first), state(patient, second)) == (("reviewed", "ann"), ("draft", ["reader"]))
    assert (patient.send(), state(patient, second)) == ([second], ("reviewed", "ann"))
    patient.add(-60, (A, 10))
    assert second in patient.report()
    assert state(patient, second) == ("unread", None)


def test_the_trail_has_every_kind_of_act_cannot_be_changed_and_outlasts_erasure(app, log_in, patient, store):
    reader, path = log_in("reader"), f"/patients/{patient.id}"
    post(app.test_client(), "/login", name=PASSWORD, password="x")
    for page in (path, f"/exams/{patient.second}", f"/exams/{patient.second}/report.pdf"):
        reader.get(page)
    post(reader, f"/exams/{patient.first}/agree", revision=patient.course().history.patient.revision)
    post(reader, f"{path}/decide", kind="reject", lesion=2, why="Zyxwart's vessel")
    post(reader, f"{path}/send", seen=1)
    patient.config = SETTINGS.model_copy(update={"node": SETTINGS.node.model_copy(update={"hold_results": True})})
    patient.report()
    patient.release()
    post(reader, "/logout")
    admin = log_in("admin")

    def exported(**query):
        return list(csv.DictReader(admin.get("/admin/audit.csv", query_string=query).text.splitlines()))

    theirs = ["view", "view", "export", "agree", "decision", "send", "release"]
    assert [row["action"] for row in exported(patient="zyxWART")] == theirs
    assert [row["action"] for row in exported(user="Reader")] == ["login", *theirs, "logout"]
    assert [row["user"] for row in exported(action="failed login")] == ["(unknown name)"]
    assert exported(until="2020-01-01") == []
    assert "&lt;script&gt;" in admin.get("/admin/audit?action=view").text

    erase(store, "KNOWN-1", "admin")
    assert [row["action"] for row in exported(patient=f"record:{patient.id}")] == [*theirs, "erasure"]
    assert not any(b"Zyxwart" in file.read_bytes() for file in store.folder.glob("tracker*"))
    for change in (delete(AuditRow), update(AuditRow).values(actor="nobody")):
        with pytest.raises(IntegrityError, match="cannot be changed"), store.write() as session:
            session.execute(change)


@pytest.mark.parametrize("route", ["scene", "plane", "slice.png", "sum.png"])
def test_a_picture_fetched_without_its_page_is_audited_once_in_a_while(log_in, store, monkeypatch, route):
    patient = KnownPatient(store)
    exam = patient.add(0, (A, 20))
    patient.report()
    grid = "1_8_8_0_0_1_0_0_1_0_0_1_0_0_0"
    query = {"file": patient.exam(exam).facts.viewed_file, "grid": grid, "axis": 0, "index": 0}

    def views_after_fetching(client):
        for _ in range(2):
            assert client.get(f"/exams/{exam}/{route}", query_string=query).status_code == 200
        events = audit.every(store, audit.Filters(action="view", patient=f"record:{patient.id}"))
        return [(event.actor, event.detail) for event in events]

    reader, admin = log_in("reader"), log_in("admin")
    by_reader, by_admin = (("reader", f"exam {exam}"), ("admin", f"exam {exam}"))
    assert views_after_fetching(reader) == [by_reader]
    admin.get(f"/exams/{exam}")
    assert views_after_fetching(admin) == [by_reader, by_admin]
    monkeypatch.setattr(viewings, "COVERED_SECONDS", 0)
    assert views_after_fetching(reader) == [by_reader, by_admin, by_reader, by_reader]


def test_an_export_of_the_trail_is_whole_and_runs_no_formula(log_in, store, monkeypatch):
    monkeypatch.setattr(audit, "ROWS_AT_ONCE", 3)
    KnownPatient(store, PatientID="=1+1").add(0, (B, 12))
    for _ in range(7):
        audit.note(store, "ann", audit.Action.VIEW, patient_id=1)
    rows = csv.DictReader(log_in("admin").get("/admin/audit.csv?action=view").text.splitlines())
    assert [row["patient_id"] for row in rows] == ["'=1+1"] * 7


def test_a_retried_study_is_queued_and_audited_and_its_page_says_what_came_of_it(log_in, store):
    def change_job(**values):
        with store.write() as transaction:
            jobs.save(transaction, replace(jobs.get(transaction, 1), **values))

    def outcome():
        update = admin.get("/admin/update?retried=1").json
        return update["state"], update["words"]

    skip_studies(store, 1)
    admin = log_in("admin")
    page = admin.get(post(admin, "/admin/retry", job=1).location).text
    assert 'data-ask="/admin/update?retried=1">Job 1 is being analysed.' in page
    with store.read() as transaction:
        assert jobs.next_due(transaction).id == 1
    assert [one.detail for one in audit.every(store, audit.Filters(action="queue"))] == ["retried job 1"]
    change_job(state=JobState.DONE)
    assert outcome() == ("done", "Job 1 has its result.")
    change_job(state=JobState.FAILED, reason="an image cannot be decoded", images_since=None)
    assert outcome() == ("problem", "Job 1 is failed: an image cannot be decoded.")
    refused = admin.get(post(admin, "/admin/retry", job=1, back="/admin/studies").location).text
    assert "Not done: the images of job 1 are not here" in refused


def test_volumes_and_turnaround_by_day(log_in, patient, store, archive):
    attempt(store, archive()[0])
    with store.write() as session:
        session.execute(update(ReadingRow).filter_by(exam_id=patient.first).values(arrived_at=time.time() - 3 * 86400))
    assert re.search(r"<td>1 <span class=\"muted\">in 3 days", log_in("admin").get("/admin").text)
    metrics = Client(metrics_app(SETTINGS, SimpleNamespace(store=store, received=0))).get("/metrics").text
    assert 'bmcad_exams_by_day{days_ago="3",stage="stored"} 1.0' in metrics
    assert 'bmcad_exams_by_day{days_ago="3",stage="reviewed"} 0.0' in metrics
    (seconds,) = re.findall(r'bmcad_turnaround_seconds{days_ago="3",stage="stored"} (.*)', metrics)
    assert float(seconds) == pytest.approx(3 * 86400, abs=60)
