"""The viewer's tools, in a browser. Lesion 1 is a ball of 19 mm, lesion 2 a new one of 9 mm."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.console import ViewerPage
from tests.support.known import B, C

LESION_GREY, BRAIN_GREY = 190, 150
"""A lesion is brighter than the first, and the brain darker than the second."""


@pytest.fixture
def view(visit, patient):
    return lambda lesion=1: ViewerPage(visit(f"/exams/{patient.second}?lesion={lesion}"))


def drafted(patient, number=1):
    return next((one for one in patient.findings(patient.second, drafts=True).shown if one.number == number), None)


def test_keys_jump_between_lesions_and_scroll_with_the_prior_in_step(view):
    viewer = view(lesion=2)
    (first, prior) = viewer.slices()
    assert first == prior
    viewer.press("o")
    assert viewer.grey() > LESION_GREY > BRAIN_GREY > viewer.grey(pane=1)
    viewer.press("ArrowRight")
    expect(viewer.page.locator("[data-stop][aria-current]")).to_contain_text("1 · target")
    assert min(viewer.grey(), viewer.grey(pane=1)) > LESION_GREY
    viewer.press("ArrowLeft", "ArrowUp", "ArrowUp")
    viewer.page.mouse.move(*viewer.at(pane=1))
    viewer.page.mouse.wheel(0, 100)
    expect(viewer.page.get_by_label("Slice")).to_have_value(str(first[1] + 1))
    assert viewer.settle().slices() == [(0, first[1] + 1)] * 2
    viewer.page.get_by_label("Slice").fill("3")
    assert viewer.settle().slices() == [(0, 3)] * 2


def test_window_zoom_and_pan(view):
    viewer = view()
    viewer.press("o")
    beside, bright = (13 * viewer.per_mm, 0), viewer.grey()
    assert viewer.grey(*beside) < BRAIN_GREY
    viewer.press("+", "+", "+")
    assert viewer.grey(*beside) > LESION_GREY
    viewer.press("z")
    viewer.drag((0, 0), (0, 120))
    assert viewer.grey(*beside) < BRAIN_GREY
    viewer.press("p")
    viewer.drag((0, 0), beside)
    assert min(viewer.grey(*beside), viewer.grey(*beside, pane=1)) > LESION_GREY > viewer.grey()
    viewer.drag(beside, (0, 0))
    viewer.drag((0, 0), (0, 60), button="right")
    darker = viewer.grey()
    viewer.press("w")
    viewer.drag((0, 0), (0, 60))
    assert viewer.grey() < darker < bright


def test_three_planes_keep_the_patients_sides(view):
    viewer = view()
    viewer.press("o", "2")
    assert [axis for axis, _ in viewer.slices()] == [1, 1]
    assert viewer.grey() > LESION_GREY
    viewer.page.get_by_label("Beside it").first.select_option("The other planes")
    viewer.press("3")
    assert [axis for axis, _ in viewer.slices()] == [2, 0, 1]
    assert min(viewer.grey(pane=pane) for pane in range(3)) > LESION_GREY
    # The lesion is right, anterior and superior: in each whole slice it lies up and to the left.
    brightest = """(canvas) => {
        const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const found = [...Array(width * height).keys()].filter((at) => Math.abs(data[4 * at + 2] - 219) < 2);
        const middle = (values) => values.sort((one, other) => one - other)[values.length >> 1];
        return [middle(found.map((at) => (at % width) / width)), middle(found.map((at) => at / width / height))];
    }"""
    for plane in "123":
        viewer.press("ArrowRight", "ArrowLeft", plane, "0")
        assert max(viewer.page.locator("#main").evaluate(brightest)) < 0.48


def test_subtraction_shows_only_what_is_new_and_a_mip_what_is_near(view):
    viewer = view(lesion=2)
    viewer.press("o", "s")
    assert viewer.grey(pane=1) > 240
    viewer.press("ArrowRight")
    assert viewer.grey(pane=1) == pytest.approx(128, abs=2)
    viewer.press("s", "ArrowLeft")
    while viewer.grey() > BRAIN_GREY:
        viewer.press("ArrowUp")
    viewer.press("t")
    assert viewer.grey() > BRAIN_GREY


def test_a_weak_candidate_gets_a_no_and_then_a_yes(view, patient):
    viewer = view()
    viewer.press("ArrowRight", "n")
    expect(viewer.page.locator("[data-stop][aria-current]")).to_contain_text("no, said reader")
    expect(viewer.page.get_by_role("button", name="Agree")).to_be_visible()
    viewer.press("y")
    expect(viewer.page.locator("[data-stop][aria-current]")).to_contain_text("3 · new")
    assert np.allclose(drafted(patient, 3).site_lps_mm, C, atol=0.5)
    viewer.press("Control+z")
    assert drafted(patient, 3) is None


def test_the_brush_and_the_eraser_change_one_outline_and_can_be_undone(view, patient):
    viewer = view()
    mm, other = viewer.per_mm, drafted(patient, 2)
    viewer.press("b")
    viewer.drag((0, 0), (0, 20 * mm))
    viewer.press("Control+z")
    expect(viewer.page.get_by_role("button", name="Save outlines")).to_be_disabled()
    viewer.drag((0, 0), (14 * mm, 0))
    viewer.press("a")
    expect(viewer.page.get_by_role("alert")).to_contain_text("Save or undo")
    viewer.press("Enter")
    grown = drafted(patient)
    assert (grown.size.long_axis_mm, grown.outlined_by_reader) == (pytest.approx(9.5 + 14 + 1.5, abs=1.2), True)
    assert grown.outline.centroid_lps_mm[0] > -28
    assert drafted(patient, 2) == other
    viewer.press("e", "]", "]", "]")
    viewer.drag((13 * mm, 0), (20 * mm, 0))
    viewer.press("Enter")
    assert drafted(patient).size.long_axis_mm == pytest.approx(19, abs=1.2)
    viewer.press("Control+z")
    assert drafted(patient).size == grown.size
    viewer.press("Delete", "Enter")
    assert drafted(patient) is None
    assert patient.findings(patient.first, drafts=True).shown


def test_a_drawn_line_replaces_the_outline_in_its_slice_or_makes_a_lesion(view, patient):
    viewer = view(lesion=2)
    turn, mm = np.linspace(0, 2 * np.pi, 24), viewer.per_mm
    viewer.press("d")
    viewer.drag(*zip(8 * mm * np.cos(turn), 4 * mm * np.sin(turn), strict=True))
    viewer.drag(*zip(mm * (3 * np.cos(turn) - 22), 3 * mm * np.sin(turn), strict=True))
    viewer.page.get_by_role("button", name="Save outlines").click()
    viewer.settle()
    assert drafted(patient, 2).size.long_axis_mm == pytest.approx(16, abs=1)
    assert np.allclose(drafted(patient, 3).site_lps_mm, np.add(B, (-22, 0, 0)), atol=1.5)
    assert drafted(patient, 3).size.long_axis_mm == pytest.approx(6, abs=1)


def test_a_dragged_axis_is_the_reported_one_and_survives_a_new_analysis(view, patient):
    viewer, before = view(), drafted(patient)
    end = np.subtract(before.outline.long_axis_lps_mm[0], before.site_lps_mm)[:2] * viewer.per_mm
    viewer.press("x")
    viewer.drag(end, end * (9.5 + 4) / 9.5)
    viewer.press("Enter")
    measured = drafted(patient).size
    assert measured.long_axis_mm == pytest.approx(23, abs=0.3)
    assert (measured.short_axis_mm, measured.volume_mm3) == (before.size.short_axis_mm, before.size.volume_mm3)
    patient.send()
    patient.again(patient.second)
    patient.report()
    assert drafted(patient).size.long_axis_mm == measured.long_axis_mm


def test_a_rejection_says_its_scope_and_a_lesion_can_be_marked_in_its_place(view, patient):
    viewer = view()
    viewer.page.get_by_label("Why lesion 1 is rejected").select_option("a vessel")
    viewer.page.get_by_role("button", name="Reject lesion 1 in every exam").click()
    expect(viewer.page.get_by_label("Draft")).to_contain_text("Lesion 1 is not a lesion, in any exam: a vessel")
    assert patient.findings(patient.first, drafts=True).shown == []
    viewer.settle().press("m")
    viewer.drag((0, 0))
    assert drafted(patient).outlined_by_reader


def test_after_a_refused_mark_and_going_back_the_slider_and_the_image_agree(view):
    viewer = view()
    viewer.press("ArrowUp", "ArrowUp", "m", "Enter")
    expect(viewer.page.get_by_role("alert")).to_contain_text("already outlined, as lesion 1")
    for _ in range(2):
        assert str(viewer.settle().slices()[0][1]) == viewer.page.get_by_label("Slice").input_value()
        viewer.page.get_by_role("link", name="Patient page").click()
        viewer.page.locator("#text").wait_for()
        viewer.page.go_back()
