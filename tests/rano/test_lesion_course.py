import pytest
from hypothesis import given
from hypothesis import strategies as st

from bmcad.rano.criteria import Criteria
from bmcad.rano.lesion_course import lesion_courses
from bmcad.rano.model import Cause, Knowledge, Limit, Therapy, TimePoint, Treatment
from tests.support.courses import day, seen


def course_of(sizes, treated_on=None):
    """One lesion, every 60 days. None stands for the exams before it was found."""
    points = [TimePoint(key, day(60 * key), 1.0, {} if mm is None else {1: seen(mm)}) for key, mm in enumerate(sizes)]
    treatments = (Treatment(Therapy.RADIOTHERAPY, day(treated_on), 1),) if treated_on else ()
    return lesion_courses(points, Knowledge(treatments=treatments), Criteria())[1]


@pytest.mark.parametrize(
    ("sizes", "change"),
    [
        ([12], "baseline"),
        ([None, 6], "new"),
        ([12, 0, 6], "reappeared"),
        ([4, 20], "growing"),
        ([20, 10, 13.5], "growing"),
        ([20, 23.5], "stable"),
        ([4, 6], "stable"),
        ([20, 14], "shrinking"),
        ([20, 14.5], "stable"),
        ([12, 0], None),
    ],
)
def test_change(sizes, change):
    assert course_of(sizes).change == change


def test_a_treatment_starts_the_course_afresh():
    untreated, treated = course_of([8, 20, 13]), course_of([8, 20, 13], treated_on=70)
    assert (untreated.change, untreated.start_mm, untreated.nadir_mm) == ("growing", 8, 8)
    assert (treated.change, treated.start_mm, treated.nadir_mm) == ("shrinking", 20, 13)
    assert [mm for _, mm in treated.curve] == [8, 20, 13]


@given(st.lists(st.integers(3, 40), min_size=2, max_size=6), st.none() | st.integers(1, 300))
def test_a_lesion_at_its_smallest_is_never_growing_and_at_its_largest_never_shrinking(sizes, treated_on):
    course = course_of(sizes, treated_on)
    assert course.nadir_mm <= min(course.start_mm, sizes[-1])
    assert course.change != "growing" or sizes[-1] > min(sizes)
    assert course.change != "shrinking" or sizes[-1] < max(sizes)


def test_a_poorer_exam_makes_a_change_uncertain_unless_both_exams_are_alike():
    def course(*limits_of_the_last):
        limits = [(), (Limit(Cause.BLUR, 1, 0, 12),), limits_of_the_last]
        points = [
            TimePoint(key, day(60 * key), 1.0, {1: seen(mm, limits=limits[key])})
            for key, mm in enumerate([10, 7.5, 12])
        ]
        found = lesion_courses(points, Knowledge(), Criteria())[1]
        return found.change, found.is_uncertain

    assert course() == ("growing", False)
    assert course(Limit(Cause.BLUR, 1, 2, 12)) == ("stable", True)
