import json

import numpy as np
import pydicom
import pytest

from bmcad.errors import BmcadError
from bmcad.imaging.measure import label_map
from bmcad.imaging.nifti import write_nifti
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.training.datasets import find_scans
from bmcad.training.splits import joined, split, split_by_patient, weights
from tests.reporting.test_objects import BALLS, written
from tests.support.known import ball

GRID = Grid.build((8, 8, 8), UPRIGHT, (0, 0, 0))


def tiny(path, *values, grid=GRID):
    write_nifti(Volume(np.resize(np.array(values, np.uint8), grid.shape), grid), path)


@pytest.mark.parametrize(
    ("image", "mask", "values", "labels"),
    [
        ("a/t1c.nii.gz", "a/seg.nii.gz", (0, 1, 2, 3), [0, 1, 0, 1]),
        ("a/a_t1ce.nii", "a/a_seg.nii", (0, 1, 2, 4), [0, 1, 0, 1]),
        ("BraTS-MET-1-000-t1c.nii.gz", "BraTS-MET-1-000-seg.nii.gz", (0, 4, 2, 3), [0, 0, 0, 1]),
        ("a/t1c.nii.gz", "a/mask.nii.gz", (0, 1, 1, 0), [0, 1, 1, 0]),
        ("a/t1c.nii.gz", "a/seg.nii.gz", (0, 1, 2, 1), [0, 2, 0, 2]),
    ],
)
def test_brats_layouts_and_labels(tmp_path, image, mask, values, labels):
    tiny(tmp_path / image, 9)
    tiny(tmp_path / mask, *values)
    (found,) = find_scans(tmp_path)
    assert found.read()[1].voxels.ravel()[:4].tolist() == labels


def test_the_nnunet_layout_takes_the_t1c_channel(tmp_path):
    labels = {"background": 0, "oedema": 1, "metastasis": 2, "ignore": 3}
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "FLAIR", "1": "T1ce"}, "labels": labels}))
    tiny(tmp_path / "imagesTr/case_1_0001.nii.gz", 7)
    tiny(tmp_path / "labelsTr/case_1.nii.gz", 0, 1, 2, 3)
    image, mask = find_scans(tmp_path)[0].read()
    assert (image.voxels.max(), mask.voxels.ravel()[:4].tolist()) == (7, [0, 0, 1, 2])


@pytest.mark.parametrize("kind", ["seg", "rtstruct"])
def test_dicom_contours_are_labels_unless_bmcad_drew_them(tmp_path, kind):
    source, _ = written(tmp_path, "oblique")
    with pytest.raises(BmcadError, match="no labelled scans"):
        find_scans(tmp_path)
    contours = pydicom.dcmread(tmp_path / f"{kind}.dcm")
    contours.Manufacturer = "A planning system"
    contours.save_as(tmp_path / "reviewed.dcm")
    assert np.array_equal(
        find_scans(tmp_path)[0].read()[1].voxels, label_map([[ball(*one) for one in BALLS.values()]], source.grid)
    )
    with pytest.raises(BmcadError, match=r"case reviewed\.dcm: no structure"):
        find_scans(tmp_path, "brainstem")[0].read()


def test_a_mask_on_another_grid_names_its_case(tmp_path):
    tiny(tmp_path / "seven/t1c.nii.gz", 9)
    tiny(tmp_path / "seven/seg.nii.gz", 1, grid=Grid.build((8, 8, 8), UPRIGHT, (3, 0, 0)))
    with pytest.raises(BmcadError, match="case seven: the mask is not on the image's grid"):
        find_scans(tmp_path)[0].read()


def test_no_patient_is_in_two_parts_of_the_split(tmp_path):
    for name in (f"BraTS-MET-{patient:05}-{visit:03}" for patient in range(10) for visit in range(2)):
        for kind in ("t1c", "seg"):
            tiny(tmp_path / name / f"{name}-{kind}.nii", 1)
    parts = [{one.name[:15] for one in part} for part in split_by_patient(find_scans(tmp_path), 0, 0.2).values()]
    assert [len(part) for part in parts] == [2, 2, 6]
    assert len(set.union(*parts)) == 10


def cases(folder, *names):
    for name in names:
        for kind in ("t1c", "seg"):
            tiny(folder / name / f"{kind}.nii", 1)
    return find_scans(folder)


def test_given_validation_and_test_sets_leave_all_other_data_to_train(tmp_path):
    first, second = cases(tmp_path / "first", "a", "b"), cases(tmp_path / "second", "a", "c")
    parts = split([first, second], [cases(tmp_path / "v", "d")], [cases(tmp_path / "t", "e")], 0, 0.5)
    names = [[scan.name for scan in joined(sets)] for sets in (parts.train, parts.validation, parts.test)]
    assert names == [["a", "b", "a (2)", "c"], ["d"], ["e"]]


def test_a_patient_in_both_the_training_and_the_test_set_is_refused(tmp_path):
    data, test = cases(tmp_path / "data", "P1-0", "P2-0"), cases(tmp_path / "test", "P2-1", "P3-0")
    with pytest.raises(BmcadError, match=r"P2-1 is among both the (train|validation) and the test patients"):
        split([data], [], [test], 0, 0)


def test_a_patient_with_ten_scans_counts_as_two(tmp_path):
    odds = weights([cases(tmp_path, "P1-0", *(f"P2-{visit}" for visit in range(10)))])
    assert (sum(odds.values()) - odds["P1-0"]) / odds["P1-0"] == pytest.approx(2, abs=0.01)
