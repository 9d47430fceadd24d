"""Each lesion's own course. Radiosurgery is judged lesion by lesion, whatever the sum says."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from bmcad.rano.certainty import allowing_for, among_themselves, is_measured, was_there_before
from bmcad.rano.criteria import Criteria, reaches, rose
from bmcad.rano.model import Cause, Knowledge, Presence, Therapy, TimePoint, Treatment

LOCAL_THERAPIES = (Therapy.RADIOTHERAPY, Therapy.RESECTION)


class Change(StrEnum):
    BASELINE = "baseline"
    NEW = "new"
    REAPPEARED = "reappeared"
    GROWING = "growing"
    STABLE = "stable"
    SHRINKING = "shrinking"

    @property
    def is_worse(self) -> bool:
        return self in (Change.NEW, Change.REAPPEARED, Change.GROWING)


@dataclass(frozen=True)
class LesionCourse:
    change: Change | None
    """None where this exam does not show it."""
    start_date: dt.date
    start_mm: float
    """At its latest local treatment; else when it was first seen, or came back."""
    nadir_mm: float
    """The smallest since then, this exam included."""
    curve: tuple[tuple[dt.date, float], ...]
    """Its long axis at each date that measured it."""
    is_uncertain: bool = False
    """Its outlines have changed, but a poorer exam could account for that."""


def local_treatments(lesion: int, first_seen: dt.date, knowledge: Knowledge) -> list[Treatment]:
    """By date. Radiotherapy of the whole brain counts for the lesions that were known by then."""
    own = (
        one
        for one in knowledge.treatments
        if one.therapy in LOCAL_THERAPIES and (one.lesion == lesion or (one.lesion is None and first_seen <= one.date))
    )
    return sorted(own, key=lambda treatment: treatment.date)


def lesion_courses(
    time_points: Sequence[TimePoint], knowledge: Knowledge, criteria: Criteria
) -> dict[int, LesionCourse]:
    """At the last of the time points, each of which stands for one date."""
    outlined = among_themselves(time_points)
    cautious = allowing_for(set(Cause), outlined)
    ever_shown = (n for n in outlined[-1].observations if any(one.of(n).shown for one in outlined))
    return {lesion: _Lesion(lesion, outlined, cautious, knowledge, criteria).course() for lesion in ever_shown}


class _Lesion:
    """`cautious` has each lesion as large as a poorer exam may have hidden. A change must hold there too."""

    def __init__(
        self,
        number: int,
        outlined: list[TimePoint],
        cautious: list[TimePoint],
        knowledge: Knowledge,
        criteria: Criteria,
    ) -> None:
        self.number, self.outlined, self.cautious, self.criteria = number, outlined, cautious, criteria
        self.now = len(outlined) - 1
        self.shown = [index for index, one in enumerate(outlined) if one.of(number).shown]
        self.gone = [
            index for index in range(self.shown[0], self.now) if cautious[index].of(number).presence is Presence.ABSENT
        ]
        treatments = local_treatments(number, outlined[self.shown[0]].date, knowledge)
        treated_on = max((one.date for one in treatments if one.date < outlined[-1].date), default=dt.date.min)
        at_treatment = [index for index in self.shown if outlined[index].date <= treated_on]
        on_return = [index for index in self.shown if index - 1 in self.gone]
        self.start = max([self.shown[0], *at_treatment, *on_return])

    def course(self) -> LesionCourse:
        measured = [
            index for index in range(self.shown[0], self.now + 1) if index in self.shown or self._is_measured(index)
        ]
        change = self._change() if self.now in self.shown else None
        return LesionCourse(
            change=change,
            is_uncertain=change is Change.STABLE and self._has_changed_as_outlined(),
            start_date=self.outlined[self.start].date,
            start_mm=self._mm(self.start),
            nadir_mm=min(map(self._mm, self._since_the_start(self.now + 1))),
            curve=tuple((self.outlined[index].date, self._mm(index)) for index in measured),
        )

    def _change(self) -> Change:
        now_mm = self._mm(self.now)
        if self.now == 0:
            return Change.BASELINE
        if self.now == self.shown[0]:
            return Change.STABLE if was_there_before(self.outlined[-1].of(self.number), self.criteria) else Change.NEW
        if self.now - 1 in self.gone:
            return Change.REAPPEARED
        nadir_mm = min(self._mm(index, cautiously=True) for index in self._since_the_start(self.now))
        least_now_mm = min(now_mm, self._mm(self.now, cautiously=True))
        if self._has_grown(nadir_mm, least_now_mm) or self._has_grown_since_a_like_exam():
            return Change.GROWING
        return Change.SHRINKING if self._has_shrunk(self._mm(self.now, cautiously=True)) else Change.STABLE

    def _has_grown(self, from_mm: float, to_mm: float) -> bool:
        return rose(from_mm, to_mm, self.criteria.growth_mm, self.criteria.lesion_rise_percent)

    def _has_shrunk(self, to_mm: float) -> bool:
        return reaches(self._mm(self.start) * (1 - self.criteria.lesion_fall_percent / 100), to_mm)

    def _has_grown_since_a_like_exam(self) -> bool:
        """The previous exam may be poorer than an earlier one, and yet show this lesion as well as this exam does."""
        previous, now = self.outlined[-2:]
        own = (*previous.of(self.number).limits, *now.of(self.number).limits)
        differ = any({limit.poorer, limit.better} == {previous.key, now.key} for limit in own)
        is_seen = previous.of(self.number).presence is Presence.SEEN
        return is_seen and not differ and self._has_grown(self._mm(self.now - 1), self._mm(self.now))

    def _has_changed_as_outlined(self) -> bool:
        smallest_mm = min(self._mm(index) for index in self.shown if index >= self.start)
        return self._has_grown(smallest_mm, self._mm(self.now)) or self._has_shrunk(self._mm(self.now))

    def _since_the_start(self, end: int) -> list[int]:
        return [self.start, *(index for index in range(self.start + 1, end) if self._is_measured(index))]

    def _is_measured(self, index: int) -> bool:
        return is_measured(self.outlined[index], self.number)

    def _mm(self, index: int, cautiously: bool = False) -> float:
        return (self.cautious if cautiously else self.outlined)[index].of(self.number).size.long_axis_mm
