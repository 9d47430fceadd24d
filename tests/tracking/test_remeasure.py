"""After a change of model. The stored heads show true sizes, which the later model reads and the earlier did not."""

import json
import tarfile

import numpy as np
import pydicom
import pytest
from sqlalchemy import select

from bmcad.admin.data import restore
from bmcad.config import Config
from bmcad.dicom.source import Source
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.measure import measure_outline
from bmcad.pipeline.remeasure import remeasure_priors
from bmcad.pipeline.report import issue_reports
from bmcad.reporting.result import result_json
from bmcad.review.patients import read_course
from bmcad.segmentation.model import OperatingPoint
from bmcad.storage.encoding import from_json, pack_volume, to_json
from bmcad.storage.store import Store
from bmcad.storage.tables import Detection, Exam, Patient
from tests.support.known import MIDLINE, A, B, C, KnownPatient, ball
from tests.support.scans import save


class Given:
    """A model that outlines the given balls in any head."""

    point = OperatingPoint()

    def __init__(self, name, *balls):
        self.name, self.balls, self.runs = name, balls, 0

    def logits(self, scan):
        self.runs += 1
        level_sets = [ball(*one).resample(scan.brain.grid, outside=-9).voxels for one in self.balls]
        return scan.brain.with_voxels(5 * np.max(level_sets, axis=0))


@pytest.fixture
def patient(store):
    return KnownPatient(store)


def first_exam(patient, true, outlined):
    """An exam that shows the `true` balls, reported with the `outlined` ones."""
    exam = patient.add(0, *true, model="old")
    with patient.store.write() as session:
        source = from_json(Source, session.get(Exam, exam).source)
        for row in session.scalars(select(Detection)):
            session.delete(row)
        for level_set in (ball(*one) for one in outlined):
            spot = to_json(measure_outline(level_set, 0.99, True, source, MIDLINE))
            session.add(Detection(exam_id=exam, spot=spot, level_set=pack_volume(level_set)))
    patient.report()
    return exam


def follow_up(patient, model, day=90, balls=None):
    exam = patient.add(day, *(balls or model.balls), model=model.name)
    remeasure_priors(patient.store, model, patient.id)
    assert patient.report() == [exam]
    return exam


@pytest.mark.parametrize("outlined_mm", [14, 30])
def test_another_models_outline_reads_as_no_change(patient, outlined_mm):
    first = first_exam(patient, [(A, 20)], [(A, outlined_mm)])
    before, model = patient.findings(first), Given("new", (A, 20))
    second = follow_up(patient, model)
    (lesion,) = patient.findings(second).lesions
    assert patient.category(second) == "SD"
    assert lesion.previous.long_axis_mm == pytest.approx(20, abs=0.3)
    assert lesion.tracking_uid == before.lesions[0].tracking_uid
    assert "measured again" in patient.findings(second).notes[0]
    assert patient.findings(first) == before
    assert patient.category(follow_up(patient, model, 180, [(A, 28)])) == "PD"
    assert model.runs == 1


def test_a_lesion_that_the_earlier_model_missed_is_not_new_and_counts_from_the_baseline(patient):
    first = first_exam(patient, [(A, 20), (B, 16)], [(A, 20)])
    second = follow_up(patient, Given("new", (A, 20), (B, 16)))
    assert (patient.category(second), patient.findings(second).assessment.targets) == ("SD", (1, 2))
    assert (patient.numbers(first), patient.numbers(second)) == ([1], [1, 2])
    assert patient.report() == []


def test_an_earlier_models_false_lesion_is_no_response(patient):
    first_exam(patient, [(A, 20)], [(A, 20), (B, 18)])
    second = follow_up(patient, Given("new", (A, 20)))
    assert patient.category(second) == "SD"
    assert "earlier lesion 2" in patient.findings(second).notes[1]


def test_a_lesion_that_only_the_earlier_model_saw_at_first_keeps_its_number(patient):
    first_exam(patient, [(A, 20), (B, 9)], [(A, 20), (B, 9)])
    second = follow_up(patient, Given("new", (A, 20)), balls=[(A, 20), (B, 9)])
    assert (patient.category(second), patient.numbers(second)) == ("SD", [1, 2])


def test_decisions_hold_across_models_in_both_directions(patient):
    balls = [(A, 20), (B, 16), (C, 12)]
    first = first_exam(patient, balls, balls)
    patient.decide(lambda reader: reader.reject(2))
    second = follow_up(patient, Given("new", *balls))
    third = follow_up(patient, Given("newer", *balls), 180)
    assert patient.numbers(second) == patient.numbers(third) == [1, 3]
    assert patient.decide(lambda reader: reader.reject(3)) == [first, second, third]
    assert patient.numbers(first) == patient.numbers(third) == [1]


def test_a_prior_that_could_not_be_measured_again_is_named(patient):
    later = patient.add(90, (A, 20), model="old")
    patient.add(0, (A, 20), model="new")
    remeasure_priors(patient.store, Given("new", (A, 20)), patient.id)
    patient.report()
    assert "Another model outlined the exams of 2026-01-01" in patient.findings(later).notes[0]


def holds(ours, theirs):
    """Whether all that `theirs` says is said by `ours` too."""
    if isinstance(theirs, dict):
        return all(key == "caveats" or holds(ours[key], value) for key, value in theirs.items())
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(holds, ours, theirs, strict=True))
    return ours == theirs


def test_a_store_of_the_first_release_opens_whole_and_its_patient_is_followed_on(data, real, tmp_path):
    with tarfile.open(data / "stored/format-0001.tar.xz") as archive:
        archive.extractall(tmp_path / "backup", filter="data")
    restore(tmp_path / "backup", tmp_path / "data")
    store, config = Store(tmp_path / "data", create=True), Config()
    with store.read() as session:
        patient_id = session.scalar(select(Patient.id))
    (exported,) = json.loads((data / "stored/format-0001.json").read_text())

    def as_exported():
        course = read_course(store, config, patient_id)
        results = [{"accession": exam.accession} | result_json(exam, course) for exam in course.history.exams]
        return holds(results[:3], exported["exams"])

    assert as_exported()
    assert issue_reports(store, config, patient_id) == []

    # The last exam once more, two months on: nothing has changed but the model.
    images = [pydicom.dcmread(path) for path in (real / "proteas-p01/2020-05-20").rglob("*.dcm")]
    for image in images:
        image.PatientID, image.StudyDate, image.StudyInstanceUID = exported["patient_id"], "20200720", "2.25.4"
    pipeline = Pipeline(store, config)
    outcome = pipeline.examine(save(images, tmp_path / "again"), final=True)
    assert outcome.problem is None
    with store.write() as session:
        outcome.record(session, announce=False)
    remeasure_priors(store, pipeline.model, patient_id)
    (report,) = issue_reports(store, config, patient_id)
    lesions = report.result["lesions"]
    assert report.result["response"]["diameter"] == "SD"
    assert {one["tracking_uid"] for one in lesions} == {one["tracking_uid"] for one in exported["exams"][2]["lesions"]}
    assert [one["long_axis_mm"] for one in lesions] == pytest.approx(
        [one["previous_long_axis_mm"] for one in lesions], abs=1
    )
    assert as_exported()
