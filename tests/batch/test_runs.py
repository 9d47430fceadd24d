"""Runs on a table. Its patients come with masks, so that no lesion network has to run."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
import requests

import bmcad
from bmcad.batch import intake
from bmcad.batch.folder import Part
from bmcad.batch.intake import Options
from bmcad.batch.run import Run
from bmcad.config import Config
from bmcad.imaging.measure import label_map
from bmcad.imaging.nifti import read_nifti, write_nifti
from bmcad.progress import silent
from bmcad.simulation.head import scan
from tests.support.needs import needs_scans, run, until
from tests.support.node import BMCAD
from tests.support.scans import LARGE, NEW, SHRUNK, head

TABLES = ("patients.csv", "exams.csv", "lesions.csv")
ROWS = ["0,2026-01-05,a.nii,a-mask.nii", "0,2026-03-30,b.nii,b-mask.nii", "008,2026-01-05,a.nii,a-mask.nii"]
BAD_ROW = "9,2026-01-05,absent.nii,a-mask.nii"


def write_table(path, rows):
    path.write_text("\n".join(["patient,date,image,mask", *rows]))
    return path


def rows_of(out, name):
    return list(csv.DictReader((out / f"{name}.csv").read_text().splitlines()))


def tables_in(out):
    return [(out / name).read_text() for name in TABLES]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """With the results of a whole run in `out`."""
    folder = tmp_path_factory.mktemp("cohort")
    for name, lesions in (("a", [LARGE]), ("b", [SHRUNK, NEW])):
        image = scan(head(1, skull=False), lesions, spacing_mm=(2, 1, 1))
        write_nifti(image, folder / f"{name}.nii")
        labels = label_map([[lesion.level_set()] for lesion in lesions], image.grid)
        write_nifti(image.with_voxels(labels), folder / f"{name}-mask.nii")
    bmcad.analyze(write_table(folder / "all.csv", [*ROWS, BAD_ROW]), folder / "out")
    return folder


@pytest.fixture
def out(cohort, tmp_path):
    return shutil.copytree(cohort / "out", tmp_path / "out")


@pytest.fixture
def examined(monkeypatch):
    names, examine = [], intake.examine_image
    monkeypatch.setattr(intake, "examine_image", lambda *given: (names.append(given[2].name), examine(*given))[1])
    return names


def test_a_persons_outlines_are_tracked_and_a_bad_patient_costs_no_other(cohort):
    exams = [(row["patient_id"], row["status"], row["response_diameter"]) for row in rows_of(cohort / "out", "exams")]
    assert exams == [("0", "analyzed", ""), ("0", "analyzed", "PD"), ("008", "analyzed", ""), ("9", "failed", "")]
    page = (cohort / "out/report.html").read_text()
    assert "absent.nii is not a file" in page
    assert ("no model looked for other lesions" in page, "under 5 mm" in page) == (True, False)
    (written,) = cohort.glob("out/2026-03-30*/mask.nii.gz")
    given = read_nifti(cohort / "b-mask.nii")
    assert np.array_equal(read_nifti(written).voxels, given.voxels)
    volumes = [one["volume_mm3"] for one in json.loads((written.parent / "result.json").read_text())["lesions"]]
    assert volumes == pytest.approx(np.bincount(given.voxels.ravel())[1:] * given.grid.voxel_mm3, rel=0.04)


def test_another_run_analyses_only_what_is_new_and_mirrors_its_tables(cohort, out, examined):
    before = tables_in(out)
    (cohort / "treatments.csv").write_text(
        "patient,date,kind,dose_gy,lesions\n0,2026-01-09,srs,20,\n008,2026-01-09,srs,20,7"
    )
    with pytest.warns(UserWarning, match="row 3 of the treatments is not entered: this patient has no lesion 7"):
        results = bmcad.analyze(write_table(cohort / "fewer.csv", ROWS), out, treatments=cohort / "treatments.csv")
    assert (examined, [one.dose_gy for one in results[1].lesions[0].treatments]) == ([], [20])
    assert len(bmcad.analyze(write_table(cohort / "fewer.csv", ROWS[1:2]), out)) == 1
    assert [(row["study_date"], row["response_diameter"]) for row in rows_of(out, "exams")] == [("2026-03-30", "")]
    bmcad.analyze(cohort / "all.csv", out)
    assert (examined, tables_in(out)) == (["a.nii", "absent.nii"], before)


def test_an_unexpected_error_fails_one_exam_and_is_tried_again(cohort, out, monkeypatch):
    table = write_table(cohort / "more.csv", [*ROWS, "10,2026-01-05,a.nii,a-mask.nii"])
    with monkeypatch.context() as broken:
        broken.setattr(intake, "examine_image", lambda *_: 1 / 0)
        results = bmcad.analyze(table, out)
    assert [one.reason and one.reason.split(" at ")[0] for one in results] == [
        *[None] * 3,
        "an unexpected error: ZeroDivisionError",
    ]
    assert {one.status for one in bmcad.analyze(table, out)} == {"analyzed"}


def test_a_run_that_is_killed_goes_on_to_the_same_tables(cohort, tmp_path):
    command = [*BMCAD, "analyze", cohort / "all.csv", "--out", tmp_path, "--jobs", "2"]
    with subprocess.Popen(command, start_new_session=True) as running:
        until(lambda: (tmp_path / "patients.csv").exists())
        os.killpg(running.pid, signal.SIGKILL)
    assert not (tmp_path / "report.html").exists()
    bmcad.analyze(cohort / "all.csv", tmp_path)
    assert tables_in(tmp_path) == tables_in(cohort / "out")


def test_parts_share_the_patients_and_make_the_same_tables(cohort, tmp_path):
    def run_part(part):
        return len(list(Run([cohort / "all.csv"], tmp_path, Options(Config()), part=Part.parse(part)).patients(silent)))

    counts = [run_part(part) for part in ("2/3", "3/3", "1/3")]
    assert (sum(counts), max(counts) < 3, tables_in(tmp_path)) == (3, True, tables_in(cohort / "out"))
    with pytest.raises(bmcad.BmcadError, match="begun in 3 parts"):
        run_part("1/2")


def test_a_correction_in_the_review_updates_the_tables_and_outlasts_another_run(cohort, out):
    with subprocess.Popen([*BMCAD, "review", out], stdout=subprocess.PIPE, text=True) as review:
        try:
            link, browser = review.stdout.readline().split()[1], requests.Session()
            root, browser.trust_env = link.split("/login")[0], False
            assert "/login" in browser.get(f"{root}/login?token=wrong", timeout=60).url
            token = re.search(r'name="csrf" value="([^"]+)"', browser.get(link, timeout=60).text)[1]
            browser.post(f"{root}/patients/1/decide", {"csrf": token, "kind": "reject", "lesion": 2}, timeout=60)
            browser.post(f"{root}/patients/1/send", {"csrf": token, "seen": 1}, timeout=60)
            until(lambda: rows_of(out, "patients")[0]["best_response"] == "PR")
            with pytest.raises(bmcad.BmcadError, match="another bmcad"):
                bmcad.analyze(cohort / "all.csv", out)
        finally:
            review.terminate()
    assert bmcad.analyze(cohort / "all.csv", out)[1].response.diameter == "PR"


@needs_scans("metastasis")
def test_the_real_nifti_exams_read_pd(data, tmp_path):
    dates = {"baseline": "2020-01-07", "fu1": "2020-02-14", "fu2": "2020-05-20"}
    rows = [f"P01,{date},{data.absolute()}/metastasis/PROTEAS-P01-{name}/t1c.nii.gz," for name, date in dates.items()]
    *_, last = bmcad.analyze(write_table(tmp_path / "real.csv", rows))
    assert (str(last.study_date), last.response.diameter) == ("2020-05-20", "PD")


def test_evaluate_takes_a_table_writes_its_report_and_chooses_a_threshold(cohort, tmp_path):
    # The follow-up gets the baseline's mask, so the new lesion counts as false and the site reads SD.
    table = write_table(cohort / "site.csv", [ROWS[0], ROWS[1].replace("b-mask", "a-mask")])
    done = run(
        *BMCAD, "evaluate", table, "--json", "--report", tmp_path / "page.html", "--calibrate", tmp_path / "model"
    )
    figures, page = json.loads(done.stdout), (tmp_path / "page.html").read_text()
    assert figures["categories"]["diameter"]["table"]["SD"]["PD"] == figures["categories"]["diameter"]["n"] == 1
    assert ("False positives (1)" in page, "Missed lesions (0)" in page, page.count("image/jpeg")) == (True, True, 1)
    assert figures["agreement"]["long_axis_mm"]["bias"] == pytest.approx(-4.5, abs=1.5)
    card = json.loads((tmp_path / "model/model.json").read_text())
    assert card["name"].endswith(f" at {card['point']['keep_logit']:g}")


def test_a_patient_who_cannot_be_compared_still_has_a_result_for_each_exam(cohort, monkeypatch):
    monkeypatch.setattr("bmcad.batch.worker.track", lambda *_: 1 / 0)
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        results = bmcad.analyze(write_table(cohort / "one.csv", ROWS[1:2]))
    assert [one.status for one in results] == ["failed"]
