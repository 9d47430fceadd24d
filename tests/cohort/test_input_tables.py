import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bmcad.cohort.image_table import read_image_table
from bmcad.cohort.sheet import Row
from bmcad.cohort.treatment_table import read_treatment_table
from bmcad.errors import BmcadError
from bmcad.imaging.nifti import write_nifti
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.segmentation.masks import read_with_mask

CLEAN = "patient,date,image\n007,2020-02-14,scans/a b.nii\n"


@pytest.fixture
def table(tmp_path):
    def written(content):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "t.csv"

    return written


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeffsep=;\r\nOur cohort;;\r\n\r\nPatient ID; Study date ;Image;Notes\r\n"
        "007;14.02.2020;scans\\a b.nii;a, b\r\n;;;\r\n",
        'image\tdate\tpatient\tmask\nscans/a b.nii\t2/14/2020 00:00\t="007"\tNA\n',
        'patient,date,image\n\'007,"Feb 14, 2020", "scans/a b.nii",,\n007,20200214,scans/a b.nii',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, tmp_path, content):
    (row,) = read_image_table(table(content))
    assert (row.patient_id, row.date, row.image, row.mask) == (
        "007",
        dt.date(2020, 2, 14),
        tmp_path / "scans/a b.nii",
        None,
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "8,01/02/2020,b.nii", "row 3: the date '01/02/2020' may be 2020-02-01 or 2020-01-02"),
        (CLEAN + "8,14/02/20,b.nii", "row 3: .* a year of four digits"),
        (CLEAN + "8,2020-02,b.nii", "row 3: .* needs a day"),
        (CLEAN + "8,2020-13-01,b.nii", "row 3: .* not a date"),
        (CLEAN + "8,43875,b.nii", "row 3: the date"),
        (CLEAN + ",2020-03-01,b.nii", "row 3: the patient is missing"),
        (CLEAN + "1.23E+11,2020-03-01,b.nii", "row 3: a spreadsheet has rounded"),
        (CLEAN + "8,2020-03-01,b,c.nii", "row 3: it has more cells"),
        ("patient,date,image,mask\n1,2020-01-01,a,m\n1,2020-03-01,b,", "row 3: only one of this row and row 2"),
        ("patient,date,image,t1c\n", "two columns are the image"),
        ("patient,image\n1,a", "no header row with the columns patient, date, image"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_doubtful_table_names_the_row(table, content, message):
    with pytest.raises(BmcadError, match=message):
        read_image_table(table(content))


@given(st.dates(dt.date(1950, 1, 1), dt.date(2090, 1, 1)))
def test_no_date_is_read_as_another(date):
    forms = {"%Y-%m-%d": None, "%Y%m%d": None, "%d %b %Y": None, "%d.%m.%Y": "day-first", "%m/%d/%Y": "month-first"}
    for form, order in forms.items():
        assert Row("t.csv", 2, {"date": f"{date:{form}}"}, order).date("date") == date


def test_treatments_as_people_type_them(table):
    rows = ["1;2020-01-10;SRS;1, 3;20,5 Gy;1", "1;2020-02-10;WBRT;;30;10.0", "1;2020-03-10;Radiotherapy"]
    content = "\n".join(["Patient;Date;Treatment;Lesion;Dose (Gy);Fractions", *rows])
    found = [(one.therapy, one.lesions, one.dose_gy, one.fractions) for one in read_treatment_table(table(content))]
    assert found == [
        ("radiotherapy", (1, 3), 20.5, 1),
        ("radiotherapy", (), 30, 10),
        ("radiotherapy", None, None, None),
    ]


@pytest.mark.parametrize(
    ("line", "labels", "taken"),
    [
        ([0, 255, 0, 255], (), "label 255"),
        ([1, 0, 2, 0, 3], (), "labels 1, 2, 3"),
        ([2, 3, 1, 3, 2], (), "labels 1, 3"),
        ([2, 4, 1, 4, 2], (), "labels 1, 4"),
        ([0, 2, 2, 0], (), None),
        ([1, 2, 0], (), None),
        ([1, 2, 0], (2,), "label 2"),
    ],
)
def test_a_masks_labels_are_lesions_or_their_parts_or_else_asked_about(tmp_path, line, labels, taken):
    voxels = np.tile(np.array(line, np.uint8), (3, 3, 1))
    write_nifti(Volume(voxels, Grid.build(voxels.shape, UPRIGHT, (0, 0, 0))), path := tmp_path / "mask.nii")
    if taken:
        assert read_with_mask(path, path, labels)[2] == taken
    else:
        with pytest.raises(BmcadError, match="--labels"):
            read_with_mask(path, path)
