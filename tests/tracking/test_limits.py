"""The boundaries at which one exam counts as the poorer."""

import math
from types import SimpleNamespace

import pytest

from bmcad.imaging.other_view import OtherView
from bmcad.imaging.quality import Quality
from bmcad.rano.model import Cause
from bmcad.tracking.limits import at_a_lesion, whole_brain_limits

POORER, BETTER, OUTLINE = 2, 1, 7


def limits(enhancement=1, sharpness=1, noise=1, ghosting=0.01, slice_mm=1, lesion_contrast=0):
    """Each measure is over the better exam's. A `lesion_contrast` of 0 means that no lesion is outlined in both."""
    history = SimpleNamespace(
        facts={
            POORER: SimpleNamespace(slice_mm=slice_mm, lacks_contrast=False),
            BETTER: SimpleNamespace(slice_mm=1, lacks_contrast=False),
        },
        outlines_of={POORER: {}, BETTER: {OUTLINE: None}},
    )
    alignment = SimpleNamespace(
        exam_id=POORER,
        prior_id=BETTER,
        qualities=(Quality(enhancement, sharpness, noise, ghosting), Quality(1, 1, 1, 0.01)),
        views={OUTLINE: OtherView(0, 0, lesion_contrast, False, 0)},
    )
    found = whole_brain_limits(history, alignment)
    return {one.cause: one.could_hide_mm for one in found if one.poorer == POORER and one.could_hide_mm}


@pytest.mark.parametrize(
    ("measures", "expected"),
    [
        ({"slice_mm": 1.2}, {}),
        ({"slice_mm": 1.25}, {Cause.SLICES: 0.25}),
        ({"enhancement": 0.62}, {}),
        ({"enhancement": 0.61}, {Cause.CONTRAST: math.inf}),
        ({"enhancement": 0.5, "lesion_contrast": 0.7}, {}),
        ({"enhancement": 0.5, "lesion_contrast": 0.69}, {Cause.CONTRAST: math.inf}),
        ({"enhancement": 0.49, "lesion_contrast": 1}, {Cause.CONTRAST: math.inf}),
        ({"sharpness": 0.8}, {}),
        ({"sharpness": 0.79}, {Cause.BLUR: 12}),
        ({"sharpness": 0.79, "enhancement": 0.49}, {Cause.BLUR: math.inf}),
        ({"noise": 1.45}, {}),
        ({"noise": 1.46}, {Cause.NOISE: 12}),
        ({"noise": 2.21}, {Cause.NOISE: math.inf}),
        ({"ghosting": 0.027}, {}),
        ({"ghosting": 0.028}, {Cause.GHOSTS: 12}),
    ],
)
def test_a_limit_begins_at_its_threshold(measures, expected):
    assert limits(**measures) == expected


@pytest.mark.parametrize(
    ("disputed", "still_enhancing", "expected"),
    [
        (1, 0.49, []),
        (1, 0.5, [Cause.FADED]),
        (0.9, 0.69, []),
        (1, 0.7, [Cause.OUTLINE]),
        (0.3, 0.7, [Cause.OUTLINE]),
        (0.29, 0.7, []),
    ],
)
def test_enhancement_that_sound_images_show_and_the_model_left_out(disputed, still_enhancing, expected):
    view = OtherView(disputed, still_enhancing, 0, False, 0)
    assert [limit.cause for limit in at_a_lesion([], [view], outlining=BETTER, viewing=POORER)] == expected
