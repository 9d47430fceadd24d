import csv

import pytest

from bmcad.config import SeriesRule
from bmcad.dicom.classify import classify
from bmcad.dicom.files import read_instance
from bmcad.dicom.header import Identity, dataset_of
from bmcad.dicom.series_words import Verdict
from tests.support.needs import VENDORS, needs_scans

DESCRIPTIONS = {
    Verdict.POST: [
        "T1 FLAIR post",
        "Ax T1 +C",
        "t1_mprage_sag_KM",
        "T1 AX w/",
        "3D BRAVO C+",
        "Cor T1 Gd",
        "PRE-OP T1 POST",
        "Ax T1 +C pre-SRS",
        "T1 KM ohne FS",
        "AX T1 POST WO FS",
        "3D T1 BRAVO +C FA12",
        "t1_fl3d_tra_fa15_KM",
        "AX T1 POST REF",
        "T1 Gd no fat sat pre-RT",
        "T1 SPACE +C loc",
    ],
    Verdict.PRE: [
        "AX T1 PRE GAD",
        "T1 wo",
        "T1 w/o contrast",
        "t1_tse_nativ",
        "T1 non-contrast",
        "T1 -C",
        "T1 ohne KM",
        "T1 pre Gd post-op",
        "T1 sans gado",
    ],
    Verdict.UNDECIDED: [
        "SAG T1",
        "MPRAGE",
        "POSTOP T1",
        "BRAIN W/WO T1 AX",
        "T1 posterior fossa",
        "Pre-op T1",
        "",
        "T1 w/o FS",
        "T1 post-SRS",
        "T1 pre GK",
    ],
    Verdict.FLAIR: ["T2 FLAIR post", "AX FLAIR +C"],
    Verdict.OTHER: [
        "AAHead_Scout",
        "3-Plane Localizer",
        "DWI",
    ],
}


@pytest.mark.parametrize(
    ("description", "verdict"), [(one, verdict) for verdict, some in DESCRIPTIONS.items() for one in some]
)
def test_descriptions(description, verdict):
    reading = classify(dataset_of(SeriesDescription=description))
    assert reading.verdict is verdict
    assert reading.is_likely == (verdict in (Verdict.POST, Verdict.UNDECIDED))


@pytest.mark.parametrize(
    "header",
    [
        {"EchoTime": 100},
        {"RepetitionTime": 9000},
        {"ImageType": ["DERIVED", "SECONDARY", "SUB"]},
        {"ScanningSequence": "EP"},
    ],
)
def test_physics_outranks_the_description(header):
    assert classify(dataset_of(SeriesDescription="T1 post", **header)).verdict is Verdict.OTHER


@pytest.mark.parametrize("description", ["T1 post SUB", "T1 post MIP", "T1 localizer", "DCE T1 MAP", "T1 perfusion +C"])
def test_a_t1_that_is_not_diagnostic_is_unlikely(description):
    assert not classify(dataset_of(SeriesDescription=description, ContrastBolusAgent="Gadovist")).is_likely


def test_a_site_rule_outranks_all():
    rules = [
        SeriesRule(description="^mets", verdict="post-contrast"),
        SeriesRule(description="research", verdict="ignore"),
    ]
    assert classify(dataset_of(SeriesDescription="METS T2 protocol"), rules).verdict is Verdict.POST
    assert classify(dataset_of(SeriesDescription="T1 post research"), rules).verdict is Verdict.OTHER


@pytest.mark.parametrize("name", ["ge-localizer", "siemens-3d-scout", "siemens-scout-mpr"])
@needs_scans(VENDORS)
def test_real_scouts(real, name):
    assert classify(read_instance(next((real / "vendors" / name).iterdir())).header).verdict is Verdict.OTHER


@needs_scans("series_descriptions.csv")
def test_real_descriptions(data):
    """A T1 that is left to the pixels is counted apart."""
    right = wrong = undecided = 0
    with (data / "series_descriptions.csv").open() as file:
        for row in csv.DictReader(file):
            counts = {
                Verdict.POST: int(row["n_t1_post"]),
                Verdict.PRE: int(row["n_t1_pre"]),
                Verdict.OTHER: int(row["n_other"]),
            }
            verdict = classify(dataset_of(SeriesDescription=row["description"])).verdict
            verdict = Verdict.OTHER if verdict is Verdict.FLAIR else verdict
            apart = counts[Verdict.POST] + counts[Verdict.PRE] if verdict is Verdict.UNDECIDED else 0
            right, undecided = right + counts.get(verdict, 0), undecided + apart
            wrong += sum(counts.values()) - counts.get(verdict, 0) - apart
    print(f"{right} right, {wrong} wrong, {undecided} undecided")
    assert right / (right + wrong) >= 0.97


@pytest.mark.parametrize(
    ("patient_id", "placeholder"),
    [("", True), ("***", True), ("ANON", True), ("Unknown", True), ("0000", True), ("ANON17", False), ("1000", False)],
)
def test_placeholder_ids(patient_id, placeholder):
    assert Identity(patient_id, "", None).is_placeholder == placeholder
