"""Format 0001. The files beside this one are release 0.1.0's dump and export of a generated patient."""

import json
import lzma
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pydicom
import pytest

from bmcad.admin import users
from bmcad.admin.backup import restore
from bmcad.cohort.export import patient_json
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.record import record
from bmcad.pipeline.remeasure import remeasure_priors
from bmcad.pipeline.report import issue_reports
from bmcad.rano.model import Steroids
from bmcad.storage import due_reports, outbox, reading_list
from bmcad.storage.heads import save_head
from bmcad.storage.history import read_course
from bmcad.storage.store import DATABASE, Store
from tests.support.known import CONFIG, A, C, KnownPatient, head_showing
from tests.support.needs import PROTEAS, needs_scans
from tests.support.scans import save

HERE = Path(__file__).parent
REJECTED_PLACE = (-30.0, 30.0, 20.0)


def holds(ours, theirs):
    """Whether all that `theirs` says is said by `ours` too."""
    if isinstance(theirs, dict):
        # A headline may name more than it did, but keeps each of its parts.
        own_parts, their_parts = ((one.get("headline") or "").split("; ") for one in (ours, theirs))
        is_kept = all(any(own.startswith(part) for own in own_parts[1:]) for part in their_parts[1:])
        stated = {key: value for key, value in theirs.items() if key not in ("caveats", "headline")}
        return own_parts[0] == their_parts[0] and is_kept and all(holds(ours[key], stated[key]) for key in stated)
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(holds, ours, theirs, strict=True))
    return ours == theirs


def assert_whole_and_quiet(store, exported):
    course = read_course(store, CONFIG.response, 1)
    assert holds(patient_json(course), exported)
    assert [one.is_draft for one in course.history.decisions] == [not one["sent_at"] for one in exported["decisions"]]
    assert users.log_in(store, "reader1", "a-long-password", minutes=1)
    with store.read() as transaction:
        assert (due_reports.next_patient(transaction), outbox.due(transaction, "pacs")) == (None, [])
        listed = reading_list.page(transaction, reading_list.Filters(newest_first=True), 1).rows
    assert [one.result["headline"] for one in listed] == [one["headline"] for one in reversed(exported["exams"])]
    assert issue_reports(store, CONFIG, 1).issued == []


@pytest.fixture
def migrated(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.executescript(lzma.decompress((HERE / "format-0001.sql.xz").read_bytes()).decode())
    store = Store(tmp_path, create=True)
    for exam in read_course(store, CONFIG.response, 1).exams.values():
        folder = store.study_folder(exam.study_uid)
        (folder / save_head(store, exam.study_uid, head_showing([]))).rename(folder / exam.facts.head_file)
    return store


def test_every_kind_of_decision_migrates_and_holds_at_the_next_exam(migrated):
    exported = json.loads((HERE / "format-0001.json").read_text())
    assert_whole_and_quiet(migrated, exported)

    patient = KnownPatient(migrated)
    exam = patient.add(180, (A, 12), (C, 9), (REJECTED_PLACE, 7), step_mm=3)
    assert patient.report() == [exam]
    assert [one["tracking_uid"] for one in patient.reports[0].result["lesions"]] == [
        one["tracking_uid"] for one in exported["exams"][-1]["lesions"]
    ]
    assert "radiotherapy of lesion 1 on 2026-01-09" in patient.reports[0].result["entered"]


def test_a_migrated_report_is_amended_once_what_it_says_changes(migrated):
    patient = KnownPatient(migrated)
    patient.id = 1
    assert patient.send() == [2, 3]  # The draft says that these are metastases.
    assert patient.decide(lambda reader: reader.steroids(Steroids.NONE, 2)) == [2]
    assert 1 in patient.decide(lambda reader: reader.undo(1))


@needs_scans("stored", PROTEAS)
def test_a_real_backup_opens_whole_and_its_patient_is_followed_on(data, real, tmp_path):
    with tarfile.open(data / "stored/format-0001.tar.xz") as archive:
        archive.extractall(tmp_path / "backup", filter="data")
    restore(tmp_path / "backup", tmp_path / "data")
    store = Store(tmp_path / "data", create=True)
    (exported,) = json.loads((data / "stored/format-0001.json").read_text())
    assert_whole_and_quiet(store, exported)

    # The last exam once more, two months on: nothing has changed but the model.
    images = [pydicom.dcmread(path) for path in (real / "proteas-p01/2020-05-20").rglob("*.dcm")]
    for image in images:
        image.PatientID, image.StudyDate, image.StudyInstanceUID = exported["patient_id"], "20200720", "2.25.4"
    pipeline = Pipeline(store, CONFIG)
    outcome = pipeline.examine(save(images, tmp_path / "again"), final=True)
    with store.write() as transaction:
        record(transaction, outcome, announce=False)
    remeasure_priors(store, pipeline.model, 1)
    (report,) = issue_reports(store, CONFIG, 1).issued
    lesions = report.result["lesions"]
    assert report.result["response"]["diameter"] == "SD"
    assert {one["tracking_uid"] for one in lesions} == {one["tracking_uid"] for one in exported["exams"][2]["lesions"]}
    assert [one["long_axis_mm"] for one in lesions] == pytest.approx(
        [one["previous_long_axis_mm"] for one in lesions], abs=1
    )
    assert holds(patient_json(read_course(store, CONFIG.response, 1))["exams"][:3], exported["exams"])
