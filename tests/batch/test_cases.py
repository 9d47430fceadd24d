"""What a run does with one case. No image is analysed."""

import csv
import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from types import SimpleNamespace

import pytest

from bmcad.batch import intake, processes
from bmcad.batch.cases import cases_of
from bmcad.batch.folder import ResultFolder
from bmcad.batch.intake import Options
from bmcad.batch.run import Run
from bmcad.batch.worker import Finished, Worker
from bmcad.cohort.treatment_table import TreatmentRow
from bmcad.config import Config
from bmcad.dicom.header import Study, dataset_of
from bmcad.errors import BmcadError
from bmcad.pipeline.read_files import StudyFiles
from bmcad.progress import silent
from bmcad.rano.model import Therapy
from bmcad.review.identity import join_records
from bmcad.storage import exams
from tests.support.known import A, KnownPatient

TREATED_ON = dt.date(2026, 1, 9)


@pytest.fixture
def treat(store, aligned_heads, monkeypatch):
    """Run one case, with radiosurgery under one of its IDs. Its studies count as taken in."""
    monkeypatch.setattr(intake, "Pipeline", lambda *_: SimpleNamespace(device=None))
    monkeypatch.setattr(intake.Intake, "take_in", lambda *_: None)

    def run(patient_id, exam_ids, others=()):
        with store.read() as transaction:
            studies = [StudyFiles(exams.study(transaction, key)) for key in exam_ids]
        row = TreatmentRow(2, patient_id, Therapy.RADIOTHERAPY, TREATED_ON, None, None, 20, 1)
        (case,) = cases_of([*studies, *others], [], [row])
        return Worker(store, Options(Config()), None)(case)

    return run


def test_a_treatment_under_a_joined_id_applies_to_the_joined_record(store, treat):
    kept, other = KnownPatient(store, PatientID="007"), KnownPatient(store, PatientID="7")
    both = [kept.add(0, (A, 20)), other.add(60, (A, 12))]
    join_records(store, kept.id, other.id, "reader")
    finished = treat("7", both)
    assert ([one.dose_gy for one in finished.results[1].lesions[0].treatments], finished.problems) == ([20], [])


def test_a_treatment_under_an_id_with_only_a_plan_is_a_problem(store, treat):
    exam = KnownPatient(store, PatientID="007").add(0, (A, 20))
    planning = StudyFiles(Study.read(dataset_of(StudyInstanceUID="2.25.1", PatientID="7")))
    assert treat("7", [exam], [planning]).problems == ["7: row 2 of the treatments is not entered: no exam has that ID"]


def test_a_treatment_under_a_placeholder_that_two_studies_share_is_refused():
    studies = [StudyFiles(Study.read(dataset_of(StudyInstanceUID=f"2.25.{n}", PatientID="ANONYMOUS"))) for n in (1, 2)]
    treatments = [TreatmentRow(2, "ANONYMOUS", Therapy.RADIOTHERAPY, TREATED_ON, None, None, 20, 1)]
    assert cases_of(studies[:1], [], treatments)[0].treatments == treatments
    with pytest.raises(BmcadError, match="row 2: 'ANONYMOUS' is a placeholder"):
        cases_of(studies, [], treatments)


def test_a_patient_whose_process_keeps_dying_stands_in_the_tables(tmp_path, monkeypatch):
    def work(case, *_):
        if case.name == "b":
            raise BrokenProcessPool
        return Finished()

    def rows_of(name):
        return csv.DictReader((tmp_path / "out" / name).read_text().splitlines())

    gather = ResultFolder.gather
    monkeypatch.setattr(ResultFolder, "gather", lambda folder, with_report: gather(folder, with_report=False))
    monkeypatch.setattr(processes, "ProcessPoolExecutor", lambda count, _: ThreadPoolExecutor(count))
    monkeypatch.setattr(processes, "_work", work)
    table = tmp_path / "cohort.csv"
    table.write_text("patient,date,image\nA,2026-01-05,a.nii\nB,2026-01-05,a.nii\nB,2026-03-30,b.nii")
    run = Run([table], tmp_path / "out", Options(Config()), jobs=2)
    (problem,) = (problem for finished in run.patients(silent) for problem in finished.problems)
    reason = "its process died 4 times; it may need more memory"
    assert [(row["patient_id"], row["exams"], row["problem"]) for row in rows_of("patients.csv")] == [
        ("B", "2", reason)
    ]
    assert [(row["study_date"], row["status"], row["reason"]) for row in rows_of("exams.csv")] == [
        ("2026-01-05", "failed", reason),
        ("2026-03-30", "failed", reason),
    ]
    assert problem == f"B: {reason}"
