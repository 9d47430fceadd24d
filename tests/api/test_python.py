import dataclasses
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import bmcad
from bmcad.imaging.nifti import write_nifti
from tests.support.needs import run
from tests.support.scans import LARGE, NEW, SHRUNK, exam, save, volume

DOCS = Path(__file__).parents[2] / "docs"
UNTOUCHED = """
import logging, sys, warnings
import bmcad
assert not {"numpy", "pydicom", "sqlalchemy", "torch"} & set(sys.modules)

import highdicom, matplotlib.figure, pydicom, pynetdicom, torch, alembic.command

def settings():
    loggers = map(logging.getLogger, ("", "pydicom", "pynetdicom", "highdicom", "urllib3"))
    return list(warnings.filters), [(one.level, one.propagate, list(one.handlers)) for one in loggers]

bmcad.analyze, bmcad.segment
before = settings()
assert not any("pydicom" in str(rule) for rule in before[0]) and all(one[1] for one in before[1])
bmcad.analyze(sys.argv[1])
assert settings() == before
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the manual's examples name."""
    folder = tmp_path_factory.mktemp("examples")
    save([*exam(LARGE), *exam(SHRUNK, NEW, date="20260405", moved=1)], folder / "exams")
    write_nifti(volume((LARGE, NEW)), folder / "t1c.nii.gz")
    return folder


def test_the_manuals_examples_run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    names = {}
    for example in examples:
        exec(example, names)
    baseline, follow_up = names["results"]
    assert len(examples) >= 4
    assert "PD" in capsys.readouterr().out
    assert (baseline.patient_id, baseline.response, follow_up.response.diameter) == ("GENERATED-1", None, "PD")
    assert baseline.lesions[0].long_axis_mm > follow_up.lesions[0].long_axis_mm
    saved = [json.loads(path.read_text()) for path in sorted(folder.glob("results/*/result.json"))]
    assert [one["headline"] for one in saved] == [baseline.headline, follow_up.headline]


def test_the_manual_names_every_key():
    page = (DOCS / "files.md").read_text()
    keys = [one.name for kind in (bmcad.ExamResult, bmcad.LesionResult) for one in dataclasses.fields(kind)]
    assert [key for key in keys if f"`{key}`" not in page] == []


def test_an_image_and_its_file_give_the_same_labels_on_the_images_grid(folder):
    image = sitk.ReadImage(folder / "t1c.nii.gz")
    labels = bmcad.segment(image)
    assert labels.IsSameImageGeometryAs(image)
    assert np.array_equal(*map(sitk.GetArrayFromImage, (labels, bmcad.segment(folder / "t1c.nii.gz"))))
    assert [labels[labels.TransformPhysicalPointToIndex(one.centre_lps_mm)] for one in (LARGE, NEW)] == [1, 2]


def test_bad_input_raises_bmcads_error(tmp_path):
    for call, message in [
        (lambda: bmcad.segment(sitk.Image([8, 8], sitk.sitkUInt8)), "expected one 3D volume"),
        (lambda: bmcad.segment(volume((), contrast=False).to_itk()), "no contrast was given"),
        (lambda: bmcad.segment("t1c.nii.gz", device="gpu"), "choose"),
        (lambda: bmcad.analyze(tmp_path), "no DICOM study"),
    ]:
        with pytest.raises(bmcad.BmcadError, match=message):
            call()


def test_it_imports_little_and_leaves_logging_and_warnings_alone(folder):
    done = run(sys.executable, "-c", UNTOUCHED, folder / "exams")
    assert done.returncode == 0, done.output
