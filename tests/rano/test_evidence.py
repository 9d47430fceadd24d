"""The rules on doubt, on poorer exams and on the baseline. Exams are 60 days apart unless `days` says otherwise."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bmcad.rano.criteria import Criteria
from bmcad.rano.model import Cause, Limit, Therapy, Treatment
from tests.support.courses import categories, course, day, seen

IMMUNOTHERAPY = [Treatment(Therapy.IMMUNOTHERAPY, day(1))]


def doubted(long, confidence=0.39):
    return seen(long, confidence=confidence)


def limited(long, could_hide_mm=math.inf, cause=Cause.NOISE, poorer=1, better=0):
    return seen(long, limits=(Limit(cause, poorer, better, could_hide_mm),))


def radiotherapy(on, lesion=1):
    return [Treatment(Therapy.RADIOTHERAPY, day(on), lesion)]


@pytest.mark.parametrize(
    ("exams", "expected"),
    [
        pytest.param([{1: 20}, {1: 20, 2: doubted(9, 0.9)}], "- PD", id="sure from 0.9"),
        pytest.param([{1: 20}, {1: 20, 2: doubted(9, 0.899)}], "- SD", id="doubtful under 0.9"),
        pytest.param([{1: 20}, {1: doubted(30)}], "- NE", id="a target's growth needs a sure outline"),
        pytest.param([{1: 20, 2: 4}, {1: 20, 2: doubted(12)}], "- SD", id="so does a non-target's"),
        pytest.param([{1: 20}, {}, {1: doubted(3)}], "- CR PR", id="and a return after CR"),
        pytest.param([{1: doubted(12)}, {}], "- NE", id="a doubtful spot's going is no CR"),
        pytest.param([{1: 20, 2: doubted(6)}, {}], "- CR", id="nor does it bar one"),
        pytest.param([{1: 20}, {2: doubted(18, 0.64)}], "- SD", id="the target has gone, and a large spot is new"),
        pytest.param([{1: 20}, {1: 9, 2: doubted(8)}, {1: 9, 2: doubted(12)}], "- SD SD", id="doubt never confirms"),
        pytest.param([{1: 20}, {1: 20, 2: 4}, {1: 20}, {1: 20, 2: 4}], "- SD SD SD", id="small each time"),
        pytest.param([{1: 20}, {1: 20, 2: seen(9, was_hidden=True)}, {1: 20, 2: 13.9}], "- SD SD", id="hidden before"),
        pytest.param([{1: 20}, {1: 20, 2: seen(9, was_hidden=True)}, {1: 20, 2: 14}], "- SD PD", id="hidden, up 5 mm"),
    ],
)
def test_doubt(exams, expected):
    assert categories(*exams) == expected


def test_a_doubtful_spot_that_comes_goes_and_comes_again_is_equivocal():
    *_, last = course({1: 20, 2: doubted(7)}, {1: 12}, {1: 11}, {1: 10}, {1: 10, 2: doubted(7)}, slice_mm=4.4)
    assert (last.response.diameter, last.equivocal, last.doubtful) == ("PR", (2,), (2,))
    assert "nequivocal" not in last.response.reason
    assert last.response.non_target_category is None


def test_a_doubtful_lesion_is_no_target_until_a_reader_confirms_it():
    exam = {1: doubted(20, 0.89), 2: 12}
    assert (course(exam)[0].targets, course(exam, confirmed_lesions={1})[0].targets) == ((2,), (1, 2))
    assert categories(exam, {1: doubted(30), 2: 12}, confirmed_lesions={1}) == "- PD"


@pytest.mark.parametrize("sizes", [(doubted(14, 0.89), 15, 16.5), (4.8, 6.5, 7.7)])
def test_a_repeat_scan_confirms_a_new_lesion_and_dates_pd_to_its_first_exam(sizes):
    assessments = course({1: 20}, *({1: 10, 2: size} for size in sizes))
    assert (assessments[2].response.diameter, assessments[2].response.progression_date) == ("PD", day(60))
    assert assessments[3].earlier_progression == (day(60),)


@pytest.mark.parametrize(
    ("exams", "expected"),
    [
        pytest.param([{1: 20}, {1: limited(12)}], "- NE", id="smaller on a poorer exam"),
        pytest.param([{1: 20}, {1: limited(18)}], "- SD", id="stable either way"),
        pytest.param([{1: 20}, {1: limited(9, 5)}], "- PR", id="PR even with all that could be hidden"),
        pytest.param([{1: 20}, {1: limited(9, 5.1)}], "- NE", id="just short of that"),
        pytest.param([{1: 20}, {1: limited(0, 8)}], "- PR", id="gone, but a remnant could be hidden"),
        pytest.param([{1: 20}, {1: limited(0)}, {1: 20}], "- NE SD", id="a void sets no nadir"),
        pytest.param([{1: 20}, {1: limited(15)}, {1: 20}], "- SD SD", id="nor does any poorer exam"),
        pytest.param([{1: 20}, {1: limited(30)}], "- PD", id="growth shows through noise"),
        pytest.param([{1: 20}, {1: limited(30, cause=Cause.GHOSTS)}], "- NE", id="but not through ghosts"),
        pytest.param([{1: 20}, {1: 20, 2: limited(9.9)}], "- SD", id="a small new lesion on a poorer exam"),
        pytest.param([{1: 20}, {1: 20, 2: limited(10)}], "- PD", id="a large one"),
        pytest.param([{1: 20}, {1: 20, 2: limited(20, cause=Cause.GHOSTS)}], "- SD", id="one that may be a ghost"),
        pytest.param([{1: 12}, {1: limited(20, poorer=0, better=1)}], "- NE", id="larger than on a poorer baseline"),
        pytest.param([{1: 12}, {1: limited(20, 3, poorer=0, better=1)}], "- PD", id="by more than it could hide"),
        pytest.param([{1: 12}, {1: limited(20, poorer=0, better=1)}, {1: 20}], "- NE NE", id="which stays so"),
        pytest.param([{1: 20, 2: 4}, {2: limited(0)}], "- PR", id="a non-target that may remain bars CR"),
        pytest.param([{1: 20}, {1: limited(0, cause=Cause.OUTLINE)}], "- SD", id="not outlined, but unchanged"),
        pytest.param([{1: 20}, {1: limited(0, cause=Cause.FADED)}, {1: 20}], "- NE SD", id="faded, not gone"),
        pytest.param([{1: 20}, {1: limited(0, cause=Cause.FADED), 2: 8}], "- PD", id="which spoils no other lesion"),
    ],
)
def test_a_poorer_exam(exams, expected):
    assert categories(*exams) == expected


def test_a_limit_is_named_and_lapses_with_the_baseline_that_it_was_found_against():
    exams = [{1: 20}, {1: limited(18, cause=Cause.SLICES)}, {1: limited(9, cause=Cause.SLICES, poorer=2)}]
    assert course(*exams)[2].response.limited_by == (Cause.SLICES,)
    assert categories(*exams, baselines={1}) == "- - PR"


@given(st.lists(st.integers(10, 40), min_size=1, max_size=4), st.data())
def test_an_exam_that_could_hide_everything_never_reads_as_a_response(sizes, data):
    later = {n: limited(data.draw(st.integers(0, 50))) for n in range(len(sizes))}
    assert course(dict(enumerate(sizes)), later)[1].response.diameter not in ("CR", "PR")


@pytest.mark.parametrize(
    ("exams", "options", "expected"),
    [
        ([{1: 11}, {1: 16}, {1: 22}, {1: 28}], {"days": [0, 13, 26, 39]}, "- - PD PD"),
        ([{1: 20}, {1: limited(12)}], {"days": [0, 10]}, "- NE"),
        ([{1: 12}, {1: 16.5}, {1: 17.2}], {"days": [0, 28, 90]}, "- SD PD"),
        ([{1: 12}, {1: 16.5}, {1: 17.2}], {"days": [0, 28, 90], "treatments": radiotherapy(29)}, "- SD SD"),
        ([{1: 12}, {1: 16.5}, {1: 17.2}], {"days": [0, 28, 90], "treatments": radiotherapy(28)}, "- SD SD"),
        ([{1: 12}, {1: 16.5}, {1: 17.2}], {"days": [0, 28, 90], "treatments": radiotherapy(27)}, "- SD PD"),
        ([{1: 20}, {1: limited(15)}, {1: 20}], {"treatments": radiotherapy(61)}, "- SD SD"),
        ([{1: 20}, {1: 20, 2: 9}, {1: 20, 2: 9}, {1: 20, 2: 9}], {"days": [0, 60, 60, 120]}, "- PD PD SD"),
        ([{1: 20}, {1: 20, 2: 4}, {1: 20, 2: 5.1}], {"days": [0, 60, 60]}, "- SD PD"),
        ([{1: 20}, {1: 20, 2: 3}, {1: 20, 2: 5}], {"days": [0, 60, 60]}, "- SD SD"),
        ([{1: 20}, {1: 20}, {1: 10}], {"days": [0, 0, 60]}, "- - PR"),
        ([{1: 20}, {1: 12}, {1: 20}, {1: 20}], {"days": [0, 60, 60, 120], "partial": {1}}, "- NE SD SD"),
        ([{1: 20}, {1: 9, 2: 30, 3: 25}, {1: 9, 2: 34, 3: 29}], {"treatments": IMMUNOTHERAPY}, "- SD SD"),
        ([{1: 20}, {1: 9, 2: 30}, {1: 9, 2: 36}], {"treatments": IMMUNOTHERAPY}, "- SD PD"),
        ([{1: 20}, {1: 9, 2: 30}, {1: 9}], {"treatments": IMMUNOTHERAPY}, "- SD PR"),
        ([{1: 12}, {1: 9.2}, {1: 16.5}], {"criteria": Criteria(measurable_mm=10)}, "- SD PD"),
        ([{1: 12}, {1: 9.2}, {1: 16.5}], {"criteria": Criteria(measurable_mm=5)}, "- SD SD"),
    ],
)
def test_dates_treatment_and_limits_of_size(exams, options, expected):
    assert categories(*exams, **options) == expected


def test_an_exam_that_replaces_the_baseline_still_states_its_changes():
    assert "up 50.0% from" in course({1: 20}, {1: 30}, days=[0, 10])[1].notes[1]


def test_the_values_counted_are_shown():
    _, later = course({1: 7.3, 2: 8.5, 3: 6, 4: 6.5}, {1: 7.3, 2: 6, 3: 5.6, 4: 5.2})
    assert later.diameters.current == 28.3
    assert "The sum counts lesion 1 as 7.3, lesion 2 as 8.5, lesion 3 as 6, lesion 4 as 6.5 mm." in later.notes[0]


@pytest.mark.parametrize(
    ("treatments", "says_so"),
    [([], True), (radiotherapy(1), True), (radiotherapy(1, None), True), (radiotherapy(1, 2), False)],
)
def test_growth_may_be_treatment_effect_unless_the_lesion_is_known_to_be_untreated(treatments, says_so):
    reason = course({1: 20, 2: 12}, {1: 30, 2: 12, 3: 9}, treatments=treatments)[1].response.reason
    assert ("treatment effect" in reason) == says_so
