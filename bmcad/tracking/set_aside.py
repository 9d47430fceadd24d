"""What an exam's report leaves out: the lesions that readers rejected, and the model's weaker candidates."""

from dataclasses import dataclass

from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Decision, Kind
from bmcad.tracking.outline import Outline

CANDIDATES_OFFERED = 10
LEAST_CONFIDENCE_OFFERED = 0.03


@dataclass(frozen=True)
class Rejected:
    number: int
    decision: Decision
    exam_id: int
    outline: Outline
    """In the last exam that shows it."""


@dataclass(frozen=True)
class WeakCandidate:
    key: int
    outline: Outline
    dismissed_by: str | None


def rejected_lesions(course: Course) -> list[Rejected]:
    last_word = {
        course.number_now(lesion): decision
        for decision in course.decisions.of(Kind.REJECT)
        for lesion in decision.details.lesions
    }
    return [
        Rejected(number, last_word[number], *seen[-1])
        for number, seen in sorted(course.outlined.items())
        if number in last_word and number in course.timeline(seen[-1][0]).rejected
    ]


def weak_candidates(course: Course, exam_id: int) -> list[WeakCandidate]:
    """Those that belong to no lesion, the likeliest first."""
    number_of = course.timeline(exam_id).number_of
    weak = {key: outline for key, outline in course.outlines(exam_id).items() if key not in number_of}
    dismissed_by = {
        key: decision.author
        for decision in course.decisions.of(Kind.DISMISS)
        for seen in decision.details.removed
        if seen.exam_id == exam_id
        for key in seen.among(weak)[:1]
    }
    likeliest = sorted(weak, key=lambda key: -weak[key].confidence)[:CANDIDATES_OFFERED]
    offered = [key for key in likeliest if weak[key].confidence >= LEAST_CONFIDENCE_OFFERED]
    return [WeakCandidate(key, weak[key], dismissed_by.get(key)) for key in offered]
