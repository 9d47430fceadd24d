"""A decision belongs to its lesion, through reanalysis, corrections, late priors and corrected IDs."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pytest

from bmcad.admin.erase import erase
from bmcad.imaging.registration import rigid
from bmcad.rano.model import ClinicalState, Therapy
from bmcad.reporting.result import result_of
from bmcad.review.draft import discard_draft
from bmcad.tracking.standing import remark_on, state_of
from tests.support.known import A, B, C, KnownPatient, near

TREATED_ON = dt.date(2026, 1, 9)

pytestmark = pytest.mark.usefixtures("aligned_heads")


@pytest.fixture
def patient(store):
    return KnownPatient(store)


def remarks(patient):
    course = patient.course()
    return [remark_on(decision, course) for decision in course.history.decisions]


@pytest.mark.parametrize("returned_before_the_decisions", [False, True])
def test_accepting_an_unchanged_seg_changes_nothing(patient, returned_before_the_decisions):
    exams = [patient.add(0, (A, 20), (B, 30), (C, 7)), patient.add(60, (A, 10), (B, 29), (C, 7))]
    patient.report()
    returned = [patient.return_seg(exam) for exam in exams if returned_before_the_decisions]
    patient.decide(lambda reader: reader.reject(3))
    patient.decide(lambda reader: reader.targets([2], exams[1]))
    patient.decide(lambda reader: reader.treatment(Therapy.RADIOTHERAPY, TREATED_ON, [2]))
    before = patient.course().findings
    for correction in returned or map(patient.return_seg, exams):
        patient.accept(correction)
    assert patient.send() == []
    assert patient.course().findings == before
    assert (patient.category(exams[1]), patient.numbers(exams[1])) == ("PR", [1, 2])


def test_a_redrawn_lesion_keeps_its_number_and_its_decisions(patient):
    first, second = patient.add(0, (A, 20), (B, 30)), patient.add(60, (A, 10), (B, 29))
    patient.report()
    patient.decide(lambda reader: reader.targets([2], second))
    patient.decide(lambda reader: reader.treatment(Therapy.RADIOTHERAPY, TREATED_ON, [2]))
    patient.accept(patient.return_seg(first, drawn=[(near(A, 1, 0, 0), 24)], erased=[2]))
    patient.send()
    findings = patient.findings(second)
    assert findings.assessment.diameters.baseline == pytest.approx(24, abs=1)
    assert (findings.assessment.targets, findings.entered) == ((2,), ("radiotherapy of lesion 2 on 2026-01-09",))
    assert [one.outlined_by_reader for one in patient.findings(first).shown] == [False, True]


@pytest.mark.parametrize("change", [{}, {"drawn": [(B, 16)], "erased": [2]}])
def test_a_corrected_new_lesion_that_grew_from_a_weak_spot_is_still_new(patient, change):
    patient.add(0, (A, 20), weak=[(B, 3)])
    later = patient.add(60, (A, 20), (B, 15))
    patient.report()
    patient.accept(patient.return_seg(later, **change))
    patient.send()
    assert (patient.category(later), patient.findings(later).assessment.new) == ("PD", (2,))


def test_a_marked_lesion_that_a_reanalysis_finds_too_is_one_lesion(patient):
    patient.add(0, (A, 12))
    later = patient.add(60, pixels=[(A, 12)])
    patient.report()
    patient.mark(later, A)
    patient.send()
    patient.again(later, (A, 12))
    assert patient.report() == []
    assert patient.findings(later).assessment.diameters.current == pytest.approx(12, abs=1.5)
    assert (patient.category(later), patient.numbers(later)) == ("SD", [1])


def test_a_marked_lesion_that_the_prior_already_shows_is_not_new(patient):
    _, later = (patient.add(day, (A, 20), pixels=[(A, 20), (B, 10)]) for day in (0, 60))
    patient.report()
    patient.mark(later, B)
    assert (patient.category(later, drafts=True), len(patient.findings(later, drafts=True).shown)) == ("SD", 2)


@pytest.mark.parametrize("between", [[], [(B, 6)]])
@pytest.mark.parametrize("apart_mm", [0, 10])
def test_a_rejected_spot_hides_no_later_mass(patient, between, apart_mm):
    first = patient.add(0, (A, 20), (B, 6))
    patient.report()
    patient.decide(lambda reader: reader.reject(2))
    second, third = patient.add(60, (A, 20), *between), patient.add(120, (A, 20), (near(B, 0, -apart_mm, 0), 24))
    patient.report()
    assert [patient.numbers(exam) for exam in (first, second, third)] == [[1], [1], [1, 3]]
    assert (patient.category(second), patient.category(third)) == ("SD", "PD")
    assert "A reader rejected a smaller spot at the place of lesion 3." in patient.findings(third).notes


@pytest.fixture
def decided(patient):
    patient.exams = [patient.add(0, (A, 20), (B, 9)), patient.add(60, (A, 10), (B, 9))]
    patient.report()
    patient.decide(lambda reader: reader.reject(2))
    patient.decide(lambda reader: reader.treatment(Therapy.SYSTEMIC, TREATED_ON, []))
    patient.decide(lambda reader: reader.clinical(ClinicalState.WORSE, patient.exams[1]))
    patient.decide(lambda reader: reader.metastases(), send=False)
    return patient


@pytest.mark.parametrize("order", [1, -1])
def test_decisions_follow_their_exams_to_a_merged_id(decided, order):
    before = decided.course()
    for exam in decided.exams[::order]:
        decided.again(exam, PatientID="MERGED")
        decided.report()
    after = decided.course()
    assert after.history.patient.external_id == "MERGED"
    assert after.history.decisions == before.history.decisions
    for exam in decided.exams:
        expected = replace(result_of(before.exams[exam], before), patient_id="MERGED")
        assert result_of(after.exams[exam], after) == expected
    assert decided.category(decided.exams[1]) == "PD"


def test_one_misfiled_exam_takes_only_the_decisions_that_are_about_it(decided, store):
    first, second = decided.exams
    decided.again(second, PatientID="SOMEONE-ELSE")
    decided.report()
    assert [one.kind for one in decided.course(first).history.decisions] == ["reject", "treatment", "metastases"]
    assert [one.kind for one in decided.course(second).history.decisions] == ["reject", "clinical"]
    erase(store, "KNOWN-1", "admin")
    assert (decided.report(), decided.numbers(second)) == ([], [1])


def test_erasing_a_former_id_leaves_no_trace_of_it_and_keeps_the_exams(decided, store):
    correction = decided.return_seg(decided.exams[1], drawn=[(C, 8)])
    for exam in decided.exams:
        decided.again(exam, PatientID="MERGED", PatientName="New^Name")
    decided.report()
    assert erase(store, "KNOWN-1", "admin") == 2
    files = [path.read_bytes() for path in store.folder.rglob("*") if path.is_file()]
    assert not any(b"KNOWN-1" in content or b"Known^" in content for content in files)
    assert (decided.report(), decided.category(decided.exams[1])) == ([], "PD")
    decided.accept(correction)
    assert len(decided.findings(decided.exams[1], drafts=True).shown) == 2


@pytest.mark.parametrize("by_undo", [False, True])
def test_a_discarded_correction_is_a_proposal_again_and_the_draft_stays_on_record(patient, store, by_undo):
    exam = patient.add(0, (A, 20))
    patient.report()
    correction = patient.return_seg(exam, drawn=[(B, 9)])
    patient.accept(correction)
    assert patient.proposals(exam) == []
    if by_undo:
        patient.decide(lambda reader: reader.undo(1), send=False)
    else:
        discard_draft(store, patient.id, "reader")
    course = patient.course(drafts=True)
    assert [(state_of(one, course), one.discarded_by) for one in course.history.decisions] == [("discarded", "reader")]
    assert (patient.proposals(exam), len(course.findings[exam].shown)) == ([correction], 1)
    patient.accept(correction)
    patient.send()
    assert patient.numbers(exam) == [1, 2]


def test_a_decision_whose_lesion_is_no_longer_outlined_says_so_and_applies_again_when_it_is(patient):
    exam = patient.add(0, (A, 20), (B, 9))
    patient.report()
    patient.decide(lambda reader: reader.treatment(Therapy.RESECTION, dt.date(2025, 12, 1), [2]))
    patient.again(exam, (A, 20), (C, 9))
    patient.report()
    assert "No longer applies to lesion 2" in remarks(patient)[0]
    assert patient.findings(exam).entered == ()
    patient.again(exam, (A, 20), (B, 9))
    patient.report()
    assert remarks(patient) == ["Lesion 2 is now lesion 4."]
    assert patient.findings(exam).entered == ("resection of lesion 4 on 2025-12-01",)


def test_decisions_move_with_the_head_when_another_series_is_analysed(patient):
    """The head has moved so far that a true lesion now lies where the rejected spot did."""
    beside = near(B, -12, 0, 0)
    exam = patient.add(0, (beside, 8), (B, 7), pixels=[(C, 10)])
    patient.report()
    patient.decide(lambda reader: reader.reject(2))
    patient.mark(exam, C)
    patient.send()
    shift = np.array([12.0, 0, 0])
    patient.again(exam, (B, 8), (near(B, *shift), 7), from_earlier=rigid(np.zeros(3), shift, np.zeros(3)))
    patient.report()
    sites = {one.number: one.site_lps_mm for one in patient.findings(exam).shown}
    assert sites == {1: pytest.approx(B, abs=1), 3: pytest.approx(near(C, *shift), abs=1)}
