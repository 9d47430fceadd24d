"""What a reader gets beside the SEG and the SR: the text, the picture, the PDF and the two series."""

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.sr.codedict import codes as standard

from bmcad.imaging.places import Place, Region
from bmcad.pipeline.report import issue_reports
from bmcad.rano.model import Presence, Size
from bmcad.reporting import lesion_words, narrative
from bmcad.reporting.files import copy_out
from bmcad.reporting.objects import codes
from bmcad.reporting.pictures.canvas import ROLE_COLOURS
from bmcad.reporting.report_text import report_text
from bmcad.tracking.findings import LesionFinding
from tests.support.known import A, B, C, KnownPatient
from tests.support.needs import dciodvfy_errors, program, run

pytestmark = pytest.mark.usefixtures("aligned_heads")


@pytest.fixture
def mixed_response(store):
    """The sum falls a little, while one lesion grows fivefold in volume."""
    patient = KnownPatient(store, PatientName="<b>Müller</b>^Zoë")
    patient.add(0, (A, 24), (B, 20), (C, 10))
    patient.second = patient.add(90, (A, 18), (B, 13), (C, 17.5))
    return patient


def published(patient, out, *kinds):
    report = issue_reports(patient.store, patient.config, patient.id, kinds).issued[-1]
    copy_out(patient.store.study_folder(patient.exam(patient.second).study_uid) / report.folder, out)


def test_a_lesion_that_grows_under_sd_comes_first_everywhere(mixed_response, tmp_path):
    published(mixed_response, tmp_path)
    findings = mixed_response.findings(mixed_response.second)
    assert (
        narrative.headline(findings)
        == "Modified RANO-BM: SD (stable disease), if these are metastases; growing lesion 3 (left)"
    )
    lines = report_text(findings).splitlines()
    assert next(line for line in lines if line.startswith("Lesion")).startswith("Lesion 3, left: target, growing")
    assert lines[lines.index("IMPRESSION") + 1].startswith("1. Growing enhancing lesion: left (lesion 3")
    assert (lines[0], lines[-3], "unverified" in lines[-1]) == ("FINDINGS", "", True)
    main_image = np.asarray(Image.open(tmp_path / "summary.png"))[300:700, 24:524]
    assert (main_image == ROLE_COLOURS["growing"]).all(-1).sum() > 100


def test_the_pdf_holds_the_text_and_markup_stays_text(mixed_response, tmp_path):
    published(mixed_response, tmp_path, "pdf")
    text = " ".join(run(program("pdftotext", "poppler-utils"), tmp_path / "report.pdf", "-").stdout.split())
    assert "<b>Müller</b> Zoë, ID KNOWN-1" in text
    assert "Growing enhancing lesion: left (lesion 3" in text
    assert dciodvfy_errors(tmp_path / "pdf.dcm") == []


def test_the_series_lie_on_the_exams_slices_and_show_the_change(mixed_response, tmp_path):
    published(mixed_response, tmp_path, "prior", "difference")
    values = {}
    for kind in ("prior", "difference"):
        images = [pydicom.dcmread(path) for path in sorted((tmp_path / kind).iterdir())]
        assert [one.ImagePositionPatient for one in images] == [[-96, -112, z] for z in range(-90, 90)]
        assert {(one.FrameOfReferenceUID, one.SeriesInstanceUID) for one in images} == {
            ("2.25.9", images[0].SeriesInstanceUID)
        }
        assert "2026-01-01" in images[0].SeriesDescription
        assert dciodvfy_errors(tmp_path / kind / "0090.dcm") == []
        at = [np.add(centre, (96 + off, 112, 90)).astype(int) for centre, off in ((C, 7), (B, 8), (A, 0))]
        values[kind] = [int(images[z].pixel_array[y, x]) for x, y, z in at]
    grown, shrunk, unchanged = values["difference"]
    assert (grown > 500, shrunk < -500, unchanged) == (True, True, 0)
    assert [value > 1800 for value in values["prior"]] == [False, True, True]
    copy_out(None, tmp_path)
    assert not list(tmp_path.glob("prior/*"))


@pytest.mark.parametrize(
    ("region", "name", "side", "words", "short"),
    [
        (Region.FRONTAL, "superior frontal gyrus", "left", "left superior frontal gyrus", "left frontal"),
        (Region.PARIETAL, "precuneus", "right", "right precuneus (parietal lobe)", "right parietal"),
        (Region.TEMPORAL, None, "right", "right temporal lobe", "right temporal"),
        (Region.BRAINSTEM, "pons", "near the midline", "pons near the midline", "midline brainstem"),
        (Region.CEREBELLUM, None, "left", "left cerebellum", "left cerebellar"),
    ],
)
def test_places_in_words(region, name, side, words, short):
    lesion = LesionFinding(1, "2.25.1", Presence.SEEN, Size(), (0, 0, 0), place=Place(region, name), side=side)
    assert (lesion_words.location_and_lobe(lesion), lesion_words.short_location(lesion)) == (words, short)


def test_the_sites_codes_are_the_standards():
    for code in (*codes.REGION_SITES.values(), *codes.DEEP_SITES.values()):
        assert getattr(standard.SCT, code.meaning.title().replace(" ", "")).value == code.value
