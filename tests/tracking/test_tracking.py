import itertools

import pydicom
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bmcad.pipeline import report
from bmcad.rano.model import Presence
from bmcad.storage import outbox
from tests.support.known import A, B, C, KnownPatient, near


@pytest.fixture
def patient(store):
    return KnownPatient(store)


def test_a_lesion_keeps_its_number_and_uid_when_it_vanishes_and_returns(patient):
    exams = [patient.add(0, (A, 20), (B, 12)), patient.add(60, (A, 20)), patient.add(120, (A, 20), (B, 8), (C, 7))]
    patient.report()
    assert [patient.numbers(exam) for exam in exams] == [[1, 2], [1], [1, 2, 3]]
    assert patient.findings(exams[0]).shown[1].tracking_uid == patient.findings(exams[2]).shown[1].tracking_uid
    assert patient.findings(exams[2]).assessment.new == (3,)


def test_a_lesion_missed_once_is_neither_gone_nor_new(patient):
    exams = [patient.add(0, (A, 12)), patient.add(60, weak=[(A, 11)]), patient.add(120, (A, 12))]
    patient.report()
    assert [patient.category(exam) for exam in exams] == [None, "SD", "SD"]
    assert patient.findings(exams[1]).shown[0].presence is Presence.FAINT


@pytest.mark.parametrize(("before_mm", "category"), [(9, "SD"), (4, "PD")])
def test_a_spot_that_only_a_second_look_finds_is_new_if_it_grew(patient, before_mm, category):
    first, second = patient.add(0, (A, 20), weak=[(B, before_mm)]), patient.add(60, (A, 20), (B, 10))
    patient.report()
    assert (patient.numbers(first), patient.category(second)) == ([1], category)


def test_a_neighbour_that_shifts_as_a_mass_shrinks_stays_linked(patient):
    patient.add(0, (A, 34), (near(A, 26, 0, 0), 6))
    later = patient.add(60, (A, 14), (near(A, 18, 0, 0), 6))
    patient.report()
    assert (patient.numbers(later), patient.category(later)) == ([1, 2], "PR")


def test_targets_that_merge_are_measured_once_and_parts_of_a_split_are_added(store):
    merging, splitting = KnownPatient(store), KnownPatient(store, PatientID="KNOWN-2")
    merging.add(0, (near(A, -7, 0, 0), 12), (near(A, 7, 0, 0), 11))
    splitting.add(0, (A, 26))
    merged, split = merging.add(60, (A, 24)), splitting.add(60, (near(A, -7, 0, 0), 10), (near(A, 7, 0, 0), 9))
    merging.report()
    assert merging.findings(merged).assessment.diameters.current == pytest.approx(24, abs=0.3)
    assert splitting.findings(split).assessment.diameters.current == pytest.approx(19, abs=0.5)
    assert (merging.category(merged), splitting.category(split), splitting.numbers(split)) == ("SD", "SD", [1])


@pytest.mark.parametrize("images", [{"top_mm": 15}, {"step_mm": 7}])
def test_a_site_that_the_images_could_not_show_is_not_a_complete_response(patient, images):
    patient.add(0, (B, 7))
    later = patient.add(60, **images)
    patient.report()
    assert patient.category(later) == "NE"


def test_a_lesion_outside_the_priors_images_is_equivocal(patient):
    patient.add(0, (C, 15), top_mm=15)
    later = patient.add(60, (C, 15), (B, 12))
    patient.report()
    assert (patient.category(later), patient.findings(later).assessment.equivocal) == ("SD", (2,))


def test_a_failed_registration_makes_nothing_new_and_the_next_exam_looks_past_it(patient):
    exams = [patient.add(0, (A, 20)), patient.add(60, (B, 20), person=2), patient.add(120, (A, 12))]
    patient.report()
    stranger = patient.findings(exams[1]).assessment
    assert (stranger.response.diameter, stranger.new) == ("NE", ())
    assert "Not compared" in stranger.response.reason
    assert (patient.category(exams[2]), patient.numbers(exams[2])) == ("PR", [1])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"IssuerOfPatientID": "NORTH"}, {"IssuerOfPatientID": "SOUTH"}),
        ({"PatientBirthDate": "19500101"}, {"PatientBirthDate": "19500102"}),
        ({}, {"PatientID": "KNOWN-2"}),
        ({}, {"StudyDate": ""}),
        *(({"PatientID": name}, {"PatientID": name}) for name in ("", "***", "ANON", "UNKNOWN")),
    ],
)
def test_exams_that_may_be_of_two_people_or_have_no_order_are_never_compared(patient, first, second):
    exams = [patient.add(0, (A, 20), **first), patient.add(60, (A, 10), **second)]
    patient.report()
    assert [patient.category(exam) for exam in exams] == [None, None]


def test_a_missing_issuer_or_study_date_does_not_prevent_comparison(patient):
    patient.add(0, (A, 20), IssuerOfPatientID="NORTH")
    later = patient.add(60, (A, 10), StudyDate="", SeriesDate="20260401")
    patient.report()
    assert patient.category(later) == "PR"


def test_a_late_prior_amends_only_the_reports_that_it_changes(patient, store):
    _, third, _ = patient.add(0, (A, 20)), patient.add(120, (A, 12)), patient.add(180, (A, 12))
    patient.report()
    replaced = patient.reports[1].objects["sr"]["sop_instance_uid"]
    late = patient.add(60, (A, 16))
    assert patient.report() == [late, third]
    (amended,) = (pydicom.dcmread(path) for path in store.folder.rglob(f"{patient.reports[1].folder}/sr.dcm"))
    assert (
        amended.PredecessorDocumentsSequence[0]
        .ReferencedSeriesSequence[0]
        .ReferencedSOPSequence[0]
        .ReferencedSOPInstanceUID
        == replaced
    )
    assert patient.report() == []
    assert [patient.add(240, (A, 30))] == patient.report()


def test_two_sent_lesions_that_prove_to_be_one_keep_the_first_number(patient):
    patient.add(0, (A, 8))
    last = patient.add(120, (near(A, 11, 0, 0), 8))
    patient.report()
    assert patient.numbers(last) == [2]
    patient.add(60, (near(A, 5.5, 0, 0), 8))
    patient.report()
    assert [(lesion.number, lesion.retired) for lesion in patient.findings(last).shown] == [(1, (2,))]


sizes = st.sampled_from([0, 4, 8, 14, 22])
serial = itertools.count()


@pytest.mark.usefixtures("aligned_heads")
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(sizes, sizes, sizes), min_size=4, max_size=4), st.permutations(range(4)))
def test_arrival_order_never_changes_the_final_categories(store, monkeypatch, course, order):
    monkeypatch.setattr(report, "write_result", lambda *_: {"sr": {}})

    def final(order):
        patient, latest = KnownPatient(store, PatientID=f"ORDER-{next(serial)}"), {}
        for index in order:
            patient.add(
                60 * index, *((centre, size) for centre, size in zip((A, B, C), course[index], strict=True) if size)
            )
            latest |= {
                one.result["study_date"]: one.result
                for one in report.issue_reports(store, patient.config, patient.id).issued
            }
        return {
            date: one["response"] and (one["response"]["diameter"], one["response"]["volume"])
            for date, one in latest.items()
        }

    assert final(order) == final(range(4))


def test_unsent_results_under_a_wrong_patient_id_never_go_out(store):
    patient = KnownPatient(store, StudyInstanceUID="2.25.7")
    for patient_id in ("WRONG", "RIGHT"):
        patient.add(0, (A, 20), PatientID=patient_id)
        patient.report()
    with store.read() as transaction:
        files = [f"{one.folder}/{one.kind}.dcm" for one in outbox.due(transaction, "pacs")]
    assert [pydicom.dcmread(store.study_folder("2.25.7") / name).PatientID for name in files] == ["RIGHT", "RIGHT"]


@pytest.mark.usefixtures("aligned_heads")
@pytest.mark.parametrize("copy_uid", ["2.25.4", "2.25.6"])
@pytest.mark.parametrize("copy", [{}, {"top_mm": 29}])
def test_a_pd_exam_sent_again_under_new_uids_is_one_time_point(patient, copy_uid, copy):
    patient.add(0, (A, 20))
    original = patient.add(60, (A, 20), (B, 9), StudyInstanceUID="2.25.5")
    patient.report()
    again = patient.add(60, (A, 20), *([] if copy else [(B, 9)]), StudyInstanceUID=copy_uid, **copy)
    assert patient.report() == [again]
    assert patient.category(original) == "PD"
    assert copy or (patient.category(again), patient.numbers(again)) == ("PD", [1, 2])
    later = patient.add(120, (A, 20), (B, 9))
    patient.report()
    assert (patient.category(later), patient.numbers(later)) == ("SD", [1, 2])
    assert str(patient.findings(later).assessment.baseline_date) == "2026-03-02"


@pytest.mark.usefixtures("aligned_heads")
@pytest.mark.parametrize("outlined", [[], [(A, 11)], [(A, 30)]])
def test_another_outline_on_the_same_pixels_is_no_change(patient, outlined):
    pixels = [(A, 30 if outlined == [(A, 30)] else 20)]
    patient.add(0, (A, 20), pixels=pixels)
    later = [patient.add(day, *outlined, pixels=pixels) for day in (60, 120)]
    patient.report()
    assert [patient.category(exam) for exam in later] == ["SD", "SD"]
    assert "the same enhancement" in patient.findings(later[0]).assessment.notes[0]
