"""Input past each stated limit is refused before it costs memory or time. The receiver's limits are tested with it."""

import subprocess
import sys
import zipfile

import nibabel
import numpy as np
import pytest

from bmcad import limits
from bmcad.dicom.files import find_files
from bmcad.errors import BmcadError, UnsuitableError
from bmcad.pipeline.segment import segment
from tests.support.receiver import images
from tests.support.scans import LARGE, NEW, save, volume

CAPPED = """
import resource, sys
from pathlib import Path
from bmcad.dicom.files import find_files, read_instance
from bmcad.dicom.stack import Stack
from bmcad.imaging.nifti import read_nifti
path = Path(sys.argv[1])
pages = int(Path("/proc/self/statm").read_text().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + (200 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
"""


def last_words_under_a_cap(statement, path):
    """In a process that has 200 MB to spare and 30 s of processor time, and may write no large file."""
    done = subprocess.run([sys.executable, "-B", "-c", CAPPED + statement, path], capture_output=True, text=True)
    return done.stderr.splitlines()[-1]


def test_a_series_of_too_many_voxels(tmp_path):
    slices = images() * 4
    for index, image in enumerate(slices):
        image.update({"Rows": 8000, "Columns": 8000, "PixelSpacing": [0.03] * 2, "SOPInstanceUID": f"2.25.{index + 1}"})
        image.update({"ImagePositionPatient": [0, 0, index], "SeriesInstanceUID": "2.25.1"})
        save([image], tmp_path)
    said = last_words_under_a_cap("Stack.build(list(map(read_instance, path.iterdir()))).load()", tmp_path)
    assert said.endswith(f"the limit is {limits.SERIES_VOXELS:,} voxels")


@pytest.mark.parametrize(("side", "step_mm", "limit"), [(2000, 0.1, "268,435,456 voxels"), (100, 900, "600 mm")])
def test_a_nifti_of_too_many_voxels_or_too_wide(tmp_path, side, step_mm, limit):
    image = nibabel.Nifti1Image(np.ones((100,) * 3, np.uint8), np.diag([step_mm] * 3 + [1]))
    content = bytearray(image.to_bytes())
    content[42:48] = np.array([side] * 3, "<i2").tobytes()
    (tmp_path / "large.nii").write_bytes(content)
    assert last_words_under_a_cap("read_nifti(path)", tmp_path / "large.nii").endswith(f"the limit is {limit}")


def test_a_zip_file_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("image", bytes(1 << 22))
        archive.infolist()[0].file_size = limits.ZIP_BYTES + 1
    said = last_words_under_a_cap("list(find_files([path], path.parent))", tmp_path / "large.zip")
    assert "unpacks to over 32 GiB" in said


def test_a_zip_file_that_understates_its_size_writes_no_more_than_it_says(tmp_path):
    with zipfile.ZipFile(tmp_path / "lying.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("image", bytes(1 << 22))
        archive.infolist()[0].file_size = 100
    (tmp_path / "scratch").mkdir()
    with pytest.raises(BmcadError, match="not a readable zip"):
        list(find_files([tmp_path / "lying.zip"], tmp_path / "scratch"))
    assert sum(path.stat().st_size for path in tmp_path.glob("scratch/*/*")) <= 100


def test_too_many_lesions(pipeline, monkeypatch):
    monkeypatch.setattr(limits, "LESIONS", 1)
    with pytest.raises(UnsuitableError, match="1"):
        segment(pipeline.model, pipeline.chooser.masker.scan(volume((LARGE, NEW), step_mm=4)))
