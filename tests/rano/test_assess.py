"""Each rule and boundary of docs/response.md. A course is a list of {lesion: long axis in mm}, 60 days apart."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bmcad.rano.criteria import Criteria
from bmcad.rano.model import (
    ClinicalState,
    Presence,
    Size,
    Steroids,
    Surface,
    Therapy,
    Treatment,
)
from tests.support.courses import UNSEEN, categories, course, day, merged, seen


@pytest.mark.parametrize(
    ("exams", "expected"),
    [
        pytest.param([{1: 30}, {1: 21}], "- PR", id="down 30% exactly"),
        pytest.param([{1: 30}, {1: 21.1}], "- SD", id="down just under 30%"),
        pytest.param([{1: 30}, {1: 36}], "- PD", id="up 20% exactly"),
        pytest.param([{1: 30}, {1: 35.9}], "- SD", id="up just under 20%"),
        pytest.param([{1: 15}, {1: 20}], "- PD", id="up 5 mm exactly"),
        pytest.param([{1: 15}, {1: 19.9}], "- SD", id="up just under 5 mm"),
        pytest.param([{1: 12, 2: 12}, {1: 16, 2: 16}], "- SD", id="the 5 mm belongs to one lesion"),
        pytest.param([{1: 40}, {1: 15}, {1: 21}], "- PR PD", id="PD is tested first, from the nadir"),
        pytest.param([{1: 40}, {1: 30}, {1: 27}], "- SD PR", id="PR is from the baseline"),
        pytest.param([{1: 20}, {}], "- CR", id="all gone"),
        pytest.param([{1: 20, 2: 20}, {1: 20}], "- PR", id="a vanished target is 0 mm"),
        pytest.param([{1: 20, 2: 4}, {2: 4}], "- PR", id="a non-target prevents CR"),
        pytest.param([{1: 20}, {}, {1: 3}], "- CR PD", id="a target back after CR"),
        pytest.param([{1: 8}, {1: 5.1}], "- SD", id="under 10 mm, a change under 3 mm is none"),
        pytest.param([{1: 8}, {1: 5}], "- PR", id="under 10 mm, a change of 3 mm counts"),
        pytest.param([{1: 20, 2: 4}, {1: 20, 2: 9}], "- PD", id="non-target up 5 mm"),
        pytest.param([{1: 20, 2: 4}, {1: 20, 2: 8.9}], "- SD", id="non-target up under 5 mm"),
        pytest.param([{1: 20, 2: seen(30, 4)}, {1: 20, 2: seen(35.9, 4)}], "- SD", id="non-target up under 20%"),
        pytest.param([{1: 20, 2: seen(30, 4)}, {1: 20, 2: seen(36, 4)}], "- PD", id="non-target up 20%"),
        pytest.param([{1: 20, 2: 4.5}, {1: 20, 2: 2}, {1: 20, 2: 7}], "- SD PD", id="non-target from its own smallest"),
        pytest.param([{1: 4}, {1: 4}, {}], "- SD CR", id="no measurable disease"),
        pytest.param([{1: 20}, {1: 10, 2: 5.1}], "- PD", id="a new lesion over 5 mm"),
        pytest.param([{1: 20}, {1: 10, 2: 5}], "- SD", id="a new lesion of 5 mm is equivocal, and bars PR"),
        pytest.param([{1: 20}, {1: 10, 2: 4.9}], "- PR", id="an equivocal lesion too small to measure allows PR"),
        pytest.param([{1: 20}, {2: 4}], "- PR", id="an equivocal lesion prevents CR"),
        pytest.param([{1: 20}, {1: 20, 2: seen(9, confidence=0.6)}], "- SD", id="a doubtful one is equivocal"),
        pytest.param([{1: 20}, {1: 20, 2: seen(9, was_hidden=True)}], "- SD", id="one the prior could not show"),
        pytest.param([{1: 20}, {1: 20, 2: 4, 3: 4}], "- SD", id="two small ones"),
        pytest.param([{1: 20}, {1: 20, 2: 4, 3: 4, 4: 4}], "- PD", id="three confident small ones"),
        pytest.param([{1: 20}, {1: 20, 2: 4, 3: 4, 4: seen(4, confidence=0.5)}], "- SD", id="one of three in doubt"),
        pytest.param([{1: 20}, {1: 20, 2: 4}, {1: 20, 2: 5}], "- SD SD", id="staying small does not confirm"),
        pytest.param([{1: 20}, {1: 20, 2: 4}, {1: 20, 2: 5.1}], "- SD PD", id="passing 5 mm confirms"),
        pytest.param([{1: 20}, {1: 20, 2: 3}, {1: 20, 2: 4.9}], "- SD SD", id="growth under 2 mm does not confirm"),
        pytest.param([{1: 20}, {1: 20, 2: 3}, {1: 20, 2: 5}], "- SD PD", id="growth of 2 mm confirms"),
        pytest.param([{1: 20}, {1: 20, 2: seen(9, in_retrospect=Size(6.1))}], "- SD", id="there before, unchanged"),
        pytest.param([{1: 20}, {1: 20, 2: seen(9, in_retrospect=Size(6))}], "- PD", id="there before, grown 3 mm"),
        pytest.param([{1: 20}, {1: 20, 2: 9}, {1: 20, 2: 9}], "- PD SD", id="a lesion is new once"),
        pytest.param([{1: 20}, {1: 20, 2: 9}, {1: 13}], "- PD PR", id="a spot seen once keeps the baseline"),
        pytest.param([{1: 20}, {1: 28}, {1: 28}], "- PD PD", id="growth alone does not move the baseline"),
        pytest.param([{1: 12, 2: 12}, {1: 25, 2: merged(1)}], "- SD", id="merged targets are measured once"),
        pytest.param([{1: 12, 2: 12}, {1: 29, 2: merged(1)}], "- PD", id="a merged mass that grew"),
        pytest.param([{1: 20, 2: 4}, {1: merged(2), 2: 21}], "- SD", id="a target inside a non-target"),
        pytest.param([{1: 20, 2: 20}, {1: 10, 2: UNSEEN}], "- NE", id="a target not imaged"),
        pytest.param([{1: 20, 2: 20}, {1: 20, 2: UNSEEN, 3: 9}], "- PD", id="not imaged, but already PD"),
        pytest.param([{1: 20, 2: 20}, {1: 15, 2: UNSEEN}, {1: 20, 2: 20}], "- NE SD", id="it never sets the nadir"),
        pytest.param([{1: 20, 2: 4}, {2: UNSEEN}], "- PR", id="a non-target not imaged prevents CR"),
        pytest.param([{}, {1: 12}, {1: 6}], "- PD PR", id="a clean exam before the baseline"),
        pytest.param([{}, {}], "- NE", id="never a lesion is no response"),
        pytest.param(
            [{1: 20}, {1: replace(seen(4, confidence=0.01), presence=Presence.FAINT)}, {1: 19}],
            "- PR SD",
            id="a barely seen target does not set the nadir",
        ),
    ],
)
def test_category_by_diameter(exams, expected):
    assert categories(*exams) == expected


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [(1000, 350, "PR"), (1000, 351, "SD"), (1000, 1728, "PD"), (1000, 1727, "SD"), (200, 400, "PD"), (200, 399, "SD")],
)
def test_category_by_volume(before, now, expected):
    assert categories({1: seen(12, volume=before)}, {1: seen(12, volume=now)}, by="volume") == f"- {expected}"


@pytest.mark.parametrize(
    ("lesion", "slice_mm", "limit", "is_target"),
    [
        (seen(5), 1.5, "auto", True),
        (seen(4.9), 1.5, "auto", False),
        (seen(9.9), 1.6, "auto", False),
        (seen(10), 1.6, "auto", True),
        (seen(10, 4.9), 1, "auto", False),
        (seen(12, slices=1), 4, "auto", False),
        (seen(12, slices=2), 6, "auto", True),
        (seen(11.9), 6, "auto", False),
        (seen(7), 1, 10, False),
        (seen(7), 3, 5, True),
    ],
)
def test_what_is_measurable(lesion, slice_mm, limit, is_target):
    assert bool(course({1: lesion}, slice_mm=slice_mm, criteria=Criteria(limit))[0].targets) == is_target


def test_the_five_largest_are_targets_from_then_on():
    first, second = course({n: 10 + n for n in range(1, 8)}, {n: 18 - n for n in range(1, 8)})
    assert first.targets == second.targets == (7, 6, 5, 4, 3)


@pytest.mark.parametrize(
    ("exams", "options", "expected"),
    [
        ([{1: 20}, {}], {"steroids": {1: Steroids.SAME_OR_LESS}}, "- PR"),
        ([{1: 20}, {}], {"steroids": {1: Steroids.NONE}}, "- CR"),
        ([{1: 20}, {1: 10}], {"steroids": {1: Steroids.MORE}}, "- NE"),
        ([{1: 20}, {1: 30}], {"steroids": {1: Steroids.MORE}}, "- PD"),
        ([{1: 20}, {}], {"clinical": {1: ClinicalState.WORSE}}, "- PD"),
        ([{1: 20}, {1: 20, 2: 3}], {"confirmed_lesions": {2}}, "- PD"),
        ([{1: 20}, {1: 20, 2: 3}], {"criteria": Criteria(any_new_lesion_is_progression=True)}, "- PD"),
        ([{1: 20}, {1: 20, 2: 9}], {"treatments": [Treatment(Therapy.IMMUNOTHERAPY, day(1))]}, "- SD"),
        ([{1: 20}, {1: 30, 2: 9}], {"treatments": [Treatment(Therapy.IMMUNOTHERAPY, day(1))]}, "- PD"),
        ([{1: 20}, {1: 20, 2: 9}], {"treatments": [Treatment(Therapy.IMMUNOTHERAPY, day(1), until=day(9))]}, "- PD"),
        ([{1: 20}, {1: 30}, {1: 20}], {"days": [0, 14, 90]}, "- - PR"),
        ([{1: 20}, {1: 30}], {"days": [0, 15]}, "- PD"),
        ([{1: 20}, {1: 30}, {1: 20}], {"confirmed_progression": {1}}, "- PD PR"),
        ([{1: 20}, {1: 30}, {1: 20}], {"treatments": [Treatment(Therapy.SYSTEMIC, day(70))]}, "- PD PR"),
        ([{1: 20}, {1: 30}, {1: 20}], {}, "- PD SD"),
        ([{1: 20}, {1: 30}, {1: 20}], {"baselines": {1}}, "- - PR"),
        ([{1: 20, 2: 12}, {1: 20, 2: 6}], {"targets": {0: (2,)}}, "- PR"),
        ([{1: 20}, {1: 10}], {"treatments": [Treatment(Therapy.RADIOTHERAPY, day(5), 1)]}, "- PR"),
        ([{1: 20}, {1: 10}], {"treatments": [Treatment(Therapy.RADIOTHERAPY, day(-30), 1)]}, "- SD"),
        ([{1: 20}, {}], {"treatments": [Treatment(Therapy.RESECTION, day(5), 1)]}, "- SD"),
        ([{1: 30, 2: 12}, {2: 12}], {"treatments": [Treatment(Therapy.RESECTION, day(5), 1)]}, "- SD"),
        ([{1: 20}, {}], {"partial": {1}}, "- NE"),
        ([{1: 20}, {1: 30}], {"partial": {1}}, "- PD"),
    ],
)
def test_what_people_enter_and_dates(exams, options, expected):
    assert categories(*exams, **options) == expected


@pytest.mark.parametrize(("regrown", "targets"), [(15, (1,)), (14.9, ())])
def test_a_treated_lesion_is_a_target_only_if_it_has_grown_since(regrown, targets):
    treated = [Treatment(Therapy.RADIOTHERAPY, day(5), 1)]
    assert course({1: 20}, {1: 12}, {1: regrown}, treatments=treated, baselines={2})[2].targets == targets


@pytest.mark.parametrize(("days", "unconfirmed"), [(27, True), (28, False)])
@pytest.mark.parametrize("now", [{}, {1: 10}])
def test_a_response_must_last_four_weeks(now, days, unconfirmed):
    _, first, second = course({1: 20}, now, now, days=[0, 60, 60 + days])
    assert (first.response.unconfirmed, second.response.unconfirmed) == (True, unconfirmed)


def test_pd_is_dated_to_the_exam_that_first_showed_the_lesion():
    assert course({1: 20}, {1: 20, 2: 4}, {1: 20, 2: 8})[2].response.progression_date == day(60)


def test_a_new_lesion_seen_again_makes_its_exam_the_baseline_with_fresh_targets():
    last = course({1: 20}, {1: 20, 2: 12}, {1: 20, 2: 12})[2]
    assert (last.baseline_date, last.targets, last.earlier_progression) == (day(60), (1, 2), (day(60),))


def test_reasons_admit_what_images_cannot_tell():
    assert "treatment effect" in course({1: 20}, {1: 30})[1].response.reason
    assert "treatment effect" not in course({1: 20}, {1: 20, 2: 9})[1].response.reason
    assert "Non-CR/non-PD" in course({1: 4}, {1: 4})[1].response.reason


@given(st.lists(st.dictionaries(st.integers(1, 7), st.integers(2, 40)), min_size=2, max_size=7))
def test_a_later_exam_never_changes_an_earlier_assessment_and_cr_means_nothing_is_seen(exams):
    whole = course(*exams)
    assert whole[:-1] == course(*exams[:-1])
    assert not any(
        exam for exam, one in zip(exams, whole, strict=True) if one.response and one.response.diameter == "CR"
    )


@pytest.mark.parametrize(("surface", "targets"), [("dura", (2,)), ("falx", (2,)), ("ventricle", (1, 2))])
def test_a_dural_lesion_is_no_target(surface, targets):
    (baseline,) = course({1: seen(30, surface=Surface(surface)), 2: 20})
    assert baseline.targets == targets
    assert ("Not a target, because it lies on the dura or the falx: lesion 1." in baseline.notes) == (1 not in targets)


def test_a_dural_lesion_can_progress_and_a_reader_can_make_it_a_target():
    exams = [{1: seen(size, surface=Surface.DURA)} for size in (30, 12, 40)]
    assert categories(*exams) == "- SD PD"
    assert categories(*exams, targets={0: (1,)}) == "- PR PD"
