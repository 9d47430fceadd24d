"""What is not known reaches the headline, the text or the category."""

import datetime as dt
from dataclasses import replace

import pytest

from bmcad.imaging.appearance import Contrast
from bmcad.rano.model import Steroids, Therapy
from bmcad.reporting import narrative
from bmcad.reporting.report_text import report_text
from bmcad.segmentation.catalogue import model_folder
from bmcad.segmentation.stored import model_name, read_card
from bmcad.storage import exams, outlines
from bmcad.storage.states import Priors
from bmcad.tracking.exam_facts import GIVEN_OUTLINES
from tests.radiotherapy.test_plans import Treated
from tests.support.known import A, B, KnownPatient

pytestmark = pytest.mark.usefixtures("aligned_heads")


@pytest.fixture
def patient(store):
    return KnownPatient(store)


def test_only_the_shipped_weights_are_given_their_measured_misses(patient):
    findings, folder = patient.findings(patient.add(0, (A, 15))), model_folder("default")
    shipped, retrained, given = (
        narrative.caveats(replace(findings, model=model))[1]
        for model in (model_name(folder, read_card(folder)), "default 00000000", GIVEN_OUTLINES)
    )
    assert "in testing it missed" in shipped
    assert "it may miss metastases" in retrained
    assert "no model looked" in given


def test_an_entered_treatment_does_not_make_steroids_known(patient):
    _, second = patient.add(0, (A, 15)), patient.add(60, (A, 15))
    patient.report()
    patient.decide(lambda reader: reader.treatment(Therapy.SYSTEMIC, dt.date(2026, 1, 9), []))
    assert "Not known: steroids, clinical state." in report_text(patient.findings(second))
    patient.decide(lambda reader: reader.steroids(Steroids.NONE, second))
    assert "Not known: clinical state." in report_text(patient.findings(second))


def test_priors_that_the_archive_did_not_supply_stand_in_the_headline(store, patient):
    exam = patient.add(0, (A, 15))
    for priors, more in ((Priors.UNAVAILABLE, "; there may be earlier exams"), (Priors.FETCHED, "")):
        with store.write() as transaction:
            exams.want_priors(transaction, exam)
            exams.settle_priors(transaction, exam, priors)
        assert patient.report() == [exam]
        assert patient.reports[0].result["headline"] == f"Baseline: 1 enhancing lesion{more}"


def test_a_spot_that_is_bright_before_contrast_is_named_when_new_and_bars_a_response_once_it_grows(store, patient):
    patient.add(0, (A, 15))
    later = [patient.add(day, (B, long_axis_mm)) for day, long_axis_mm in ((60, 8), (120, 10), (180, 12))]
    with store.write() as transaction:
        for key, stored in outlines.of_exams(transaction, later).items():
            outlines.set_measures(transaction, key, replace(stored.outline, bright_before_contrast=True))
    patient.report()
    new, same, grown = (narrative.headline(patient.findings(exam)) for exam in later)
    assert [patient.category(exam) for exam in later] == ["CR", "CR", "SD"]
    assert new.endswith("; lesion 2 as bright before contrast, and not counted")
    assert "lesion 2" not in same
    assert grown.endswith("; equivocal lesion 2")


def test_the_earlier_dose_adds_each_course_to_the_whole_brain_and_says_what_it_lacks(store, tmp_path):
    patient = Treated(store, tmp_path)
    planning = patient.planning()
    structures = planning.structures(((0, 0, 0), 150))
    plan = planning.plan(structures, {1: 30}, fractions=10)
    patient.receive(structures, plan, planning.dose(plan, ((0, 0, 0), 150, 30)))
    first = patient.result().lesions[2]
    patient.decide(lambda reader: reader.treatment(Therapy.RADIOTHERAPY, dt.date(2025, 3, 1), [], None, 20, 5))
    both = patient.result().lesions[2]
    assert both.earlier_dose_gy == pytest.approx(first.earlier_dose_gy + 20)
    assert not both.earlier_dose_is_partial
    patient.decide(lambda reader: reader.treatment(Therapy.RADIOTHERAPY, dt.date(2026, 3, 1), [2], None, 18, 1))
    assert patient.result().lesions[2].earlier_dose_is_partial
    assert "at this site, and an unknown dose from other courses." in patient.result().report_text


@pytest.mark.parametrize(
    ("before", "after", "shown_at", "said"),
    [
        (Contrast.GIVEN, Contrast.GIVEN, 0, "CR"),
        (Contrast.GIVEN, Contrast.ABSENT, 0, "NE (not evaluable: weaker enhancement)"),
        (Contrast.DOUBTFUL, Contrast.NOT_T1, 0, "NE (not evaluable: weaker enhancement)"),
        (Contrast.GIVEN, Contrast.GIVEN, 60, "PD"),
        (Contrast.ABSENT, Contrast.GIVEN, 60, "equivocal lesion 1"),
    ],
)
def test_a_scan_without_contrast_does_not_show_that_a_lesion_is_absent(store, before, after, shown_at, said):
    patient = KnownPatient(store)
    for day, contrast in ((0, before), (60, after)):
        problem = None if contrast is Contrast.GIVEN else contrast.value
        exam = patient.add(day, *[(A, 20)] * (day == shown_at), contrast_problem=problem)
    patient.report()
    assert said in narrative.headline(patient.findings(exam))
