import csv
import datetime as dt
import re
from pathlib import Path

import pytest

from bmcad.cohort import tables
from bmcad.cohort.export import write_folder
from bmcad.cohort.summary import summarise
from bmcad.rano.model import Therapy
from tests.support.known import A, B, KnownPatient

pytestmark = pytest.mark.usefixtures("aligned_heads")
COLUMNS = ("best_response", "best_confirmed_response", "progressed", "progression_cause", "days_to_progression")


def followed(store, sizes, **header):
    """An exam every 60 days. Each size is that of the lesion at A, or a pair with that of one at B."""
    patient = KnownPatient(store, **header)
    for visit, size in enumerate(sizes):
        patient.add(
            60 * visit,
            *(one for one in zip((A, B), size if isinstance(size, tuple) else [size], strict=False) if one[1]),
        )
    patient.report()
    return patient


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([20], (None, None, 0, "", 0)),
        ([20, 12, 12], ("PR", "PR", 0, "", 120)),
        ([20, 12, 19, 8], ("PR", "SD", 1, "local", 120)),
        ([20, (28, 10)], ("PD", "PD", 1, "local and distant", 60)),
        # The small spot is confirmed later, and progression is dated back to it.
        ([20, (20, 4), (20, 9)], ("PD", "PD", 1, "distant", 60)),
        ([0, 20, 19], ("SD", "SD", 0, "", 60)),
    ],
)
def test_best_response_and_time_to_progression(store, sizes, expected):
    row = summarise(store, followed(store, sizes).course()).patient
    assert tuple(row[column] for column in COLUMNS) == expected


def test_local_failure_counts_from_treatment_and_export_writes_safe_tables(store, tmp_path):
    patient = followed(store, [(20, 12), (12, 0), (17, 0)], PatientID="=<b>1")
    patient.decide(lambda reader: reader.treatment(Therapy.RADIOTHERAPY, dt.date(2026, 1, 11), [1]))
    write_folder(store, [patient.course()], tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/lesions.csv").read_text().splitlines()))
    found = {(row["number"], row["followed_from"], row["local_failure"], row["days_to_local_failure"]) for row in rows}
    assert found == {("1", "2026-01-11", "1", "110"), ("2", "2026-01-01", "0", "120")}
    page = (tmp_path / "out/report.html").read_text()
    assert (rows[0]["patient_id"], "<b>" in page, "=&lt;b&gt;1" in page) == ("'=<b>1", False, True)
    assert set(re.findall(r'(?:src|href)="(.)', page)) == {"d", "#"}


def test_the_manual_names_every_column():
    page = (Path(__file__).parents[2] / "docs/cohort.md").read_text()
    assert [name for name in (*tables.PATIENTS, *tables.EXAMS, *tables.LESIONS) if f"`{name}`" not in page] == []
