"""Where one exam shows less than another of the same patient, and how much of a lesion that could hide."""

import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import replace

from bmcad.imaging.other_view import OtherView
from bmcad.imaging.quality import Quality
from bmcad.rano.criteria import Criteria
from bmcad.rano.model import Cause, Limit
from bmcad.tracking.exam_facts import ExamFacts
from bmcad.tracking.history import Alignment, Exam, History
from bmcad.tracking.tracks import THICKER

# The poorer exam's measure over the better one's.
DIMMER = 0.82
WEAK_ENHANCEMENT = 0.62
NO_ENHANCEMENT = 0.5
BLURRED = 0.8
NOISY = 1.45
SWAMPED = 2.2
GHOSTED = 2.5
LEAST_GHOSTING = 0.027
"""Nearly all sound exams stay under this, whatever their ratio."""

HIDDEN_BY_A_LIMIT_MM = 12
"""Larger lesions keep their outline through noise and blur."""
PARTLY_THERE = 0.35
UNCHANGED = 0.7
"""Of the contrast of what only one of two exams outlines."""
CLEARLY_SHOWN = 0.5
PLAINLY_LACKING = 0.25
EVENLY = 0.6
"""These two set that contrast against the contrast of what both outline."""
DIMMING = (Cause.CONTRAST, Cause.BLUR, Cause.NOISE)
LEAST_DISPUTED = 0.3
SURE = Criteria.doubtful_below_confidence


def whole_brain_limits(history: History, alignment: Alignment) -> list[Limit]:
    """Between an exam and a prior, whichever is the poorer. One that hides nothing counts only if a lesion says so."""
    if alignment.qualities is None:
        return []
    own, prior = zip((alignment.exam_id, alignment.prior_id), alignment.qualities, strict=True)
    return [
        Limit(cause, poorer, better, could_hide_mm)
        for (poorer, ours), (better, theirs) in ((own, prior), (prior, own))
        for cause, could_hide_mm in _shortfalls(
            ours,
            theirs,
            history.facts[poorer],
            history.facts[better],
            _lesions_stay_bright(history, alignment, better),
        )
    ]


def _lesions_stay_bright(history: History, alignment: Alignment, better: int) -> bool:
    """In the other exam, where both outline them. Vessels vary more with timing and flow than lesions do."""
    views = (alignment.views.get(key) for key in history.outlines_of[better])
    contrasts = [view.shared_enhancing for view in views if view and view.shared_enhancing]
    return bool(contrasts) and statistics.median(contrasts) >= UNCHANGED


def _shortfalls(
    ours: Quality, theirs: Quality, our_facts: ExamFacts, their_facts: ExamFacts, lesions_stay_bright: bool
) -> Iterator[tuple[Cause, float]]:
    enhancement, noise = ours.enhancement / theirs.enhancement, ours.noise / max(theirs.noise, 1e-6)
    if our_facts.lacks_contrast and not their_facts.lacks_contrast:
        enhancement = min(enhancement, NO_ENHANCEMENT)
    slice_mm, their_slice_mm = our_facts.slice_mm, their_facts.slice_mm
    is_thicker = slice_mm > THICKER * their_slice_mm
    is_blurred = ours.sharpness < BLURRED * theirs.sharpness
    if is_thicker:
        yield Cause.SLICES, slice_mm - their_slice_mm
    if enhancement < WEAK_ENHANCEMENT and not (is_thicker or is_blurred):
        yield Cause.CONTRAST, 0 if lesions_stay_bright and enhancement >= NO_ENHANCEMENT else math.inf
    elif enhancement < WEAK_ENHANCEMENT or is_blurred:
        # Thick slices and blur dim the vessels too.
        could_hide_mm = math.inf if enhancement < NO_ENHANCEMENT else HIDDEN_BY_A_LIMIT_MM
        yield Cause.SLICES if is_thicker else Cause.BLUR, could_hide_mm
    elif enhancement < DIMMER:
        yield Cause.CONTRAST, 0
    if noise > NOISY and enhancement >= WEAK_ENHANCEMENT:
        yield Cause.NOISE, math.inf if noise > SWAMPED else HIDDEN_BY_A_LIMIT_MM
    if ours.ghosting > max(GHOSTED * theirs.ghosting, LEAST_GHOSTING):
        yield Cause.GHOSTS, HIDDEN_BY_A_LIMIT_MM


def at_a_lesion(whole_brain: Iterable[Limit], views: Iterable[OtherView], outlining: int, viewing: int) -> list[Limit]:
    """The limits on the `viewing` exam, given how it shows a lesion's outlines in the `outlining` one."""
    limits = [limit for limit in whole_brain if limit.poorer == viewing]
    for view in views:
        if _shows_the_difference(view):
            limits = [limit for limit in limits if limit.cause not in DIMMING]
        if view.has_no_signal:
            limits.append(Limit(Cause.NO_SIGNAL, viewing, outlining))
        elif looks_unchanged(view):
            limits.append(Limit(Cause.OUTLINE, viewing, outlining))
        limits = [replace(limit, could_hide_mm=_could_hide_mm(limit, view)) for limit in limits]
        if _has_only_faded(view) and not any(limit.could_hide_mm for limit in limits):
            limits.append(Limit(Cause.FADED, viewing, outlining))
    return [limit for limit in limits if limit.could_hide_mm]


def _shows_the_difference(view: OtherView) -> bool:
    """The poorer exam shows the part of the lesion that both outline, and plainly lacks the rest."""
    is_lacking = view.disputed >= LEAST_DISPUTED and view.still_enhancing < PLAINLY_LACKING * view.shared_enhancing
    return is_lacking and view.shared_enhancing >= CLEARLY_SHOWN


def _has_only_faded(view: OtherView) -> bool:
    """The other exam outlines none of the lesion, and yet it enhances there."""
    return view.disputed == 1 and view.still_enhancing >= CLEARLY_SHOWN


def _could_hide_mm(limit: Limit, view: OtherView) -> float:
    is_evenly_dimmed = view.disputed >= LEAST_DISPUTED and view.still_enhancing >= EVENLY * view.shared_enhancing
    if view.still_enhancing >= PARTLY_THERE and (limit.could_hide_mm or is_evenly_dimmed):
        return math.inf
    return limit.could_hide_mm + (view.lost_to_slices_mm if limit.cause is Cause.SLICES else 0)


def looks_unchanged(view: OtherView) -> bool:
    """Much of the outline is missing from the other exam, though its enhancement is not."""
    return view.disputed >= LEAST_DISPUTED and view.still_enhancing >= UNCHANGED


def references(history: History, exam: Exam) -> list[int]:
    """The exams that it is judged against: those of the previous date, and the latest that showed all it should."""
    earlier = history.before_that_day(exam)
    previous = [one.id for one in earlier if one.date == earlier[-1].date]
    sound = (one.id for one in reversed(earlier) if _is_sound(history, one))
    return list(dict.fromkeys([*previous, next(sound)])) if earlier else []


def _is_sound(history: History, exam: Exam) -> bool:
    pairs = ((exam.id, prior.id) for prior in history.before_that_day(exam))
    for alignment in filter(None, map(history.alignments.get, pairs)):
        if any(limit.poorer == exam.id and limit.could_hide_mm for limit in whole_brain_limits(history, alignment)):
            return False
        for key, stored in history.outlines_of[alignment.prior_id].items():
            view = alignment.views.get(key)
            if view and stored.outline.confidence >= SURE and (view.has_no_signal or looks_unchanged(view)):
                return False
    return True
