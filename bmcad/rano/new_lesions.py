"""Which lesions are new, and which of those are equivocal."""

import datetime as dt
from dataclasses import dataclass, field, replace

from bmcad.rano.certainty import Certainty, is_limited, may_be_a_ghost, was_there_before
from bmcad.rano.criteria import MEASURABLE_MM, grew_unequivocally, reaches
from bmcad.rano.model import Observation, Presence, TimePoint


@dataclass(frozen=True)
class NewLesions:
    """What one time point says about new lesions."""

    new: tuple[int, ...] = ()
    """First shown here, and not equivocal."""
    equivocal: tuple[int, ...] = ()
    confirmed: tuple[int, ...] = ()
    """Equivocal until now."""
    in_retrospect: tuple[int, ...] = ()
    first_shown: dt.date | None = None
    """The earliest date of those that are new or confirmed."""


@dataclass
class NewLesionWatch:
    """Reads the time points in order, and remembers the equivocal lesions."""

    certainty: Certainty
    known: set[int] = field(default_factory=set)
    pending: dict[int, TimePoint] = field(default_factory=dict)
    """Each equivocal lesion's first time point."""

    def copy(self) -> NewLesionWatch:
        return replace(self, known=set(self.known), pending=dict(self.pending))

    def read(self, time_point: TimePoint, is_first: bool) -> NewLesions:
        self._forget_those_gone(time_point)
        shown = sorted(lesion for lesion, observation in time_point.observations.items() if observation.shown)
        fresh = [lesion for lesion in shown if lesion not in self.known]
        self.known |= set(fresh)
        if is_first:
            return NewLesions()
        old = [lesion for lesion in fresh if was_there_before(time_point.of(lesion), self.certainty.criteria)]
        arrived = [lesion for lesion in fresh if lesion not in old]
        confirmed = {lesion for lesion in self.pending if self._is_confirmed(time_point, lesion)}
        self.pending |= {lesion: time_point for lesion in arrived if self._is_equivocal(time_point, lesion)}

        only_small = {lesion for lesion in self.pending if self._is_only_small(time_point, lesion)}
        if len(only_small) >= self.certainty.criteria.small_new_lesions_for_progression:
            confirmed |= only_small
        dates = [self.pending.pop(lesion).date for lesion in confirmed]
        new = tuple(lesion for lesion in arrived if lesion not in self.pending)
        return NewLesions(
            new=new,
            equivocal=tuple(lesion for lesion in shown if lesion in self.pending),
            confirmed=tuple(sorted(confirmed - set(new))),
            in_retrospect=tuple(old),
            first_shown=min(dates, default=time_point.date if new else None),
        )

    def _forget_those_gone(self, time_point: TimePoint) -> None:
        """An equivocal lesion that has gone is a new question if it comes again."""
        for lesion in list(self.pending):
            if time_point.of(lesion).presence is Presence.ABSENT and not is_limited(time_point, lesion):
                del self.pending[lesion]
                self.known.remove(lesion)

    def _is_equivocal(self, time_point: TimePoint, lesion: int) -> bool:
        criteria, observation = self.certainty.criteria, time_point.of(lesion)
        if criteria.any_new_lesion_is_progression or lesion in self.certainty.knowledge.confirmed_lesions:
            return False
        return self._is_small(observation) or observation.was_hidden or not self._is_clear(time_point, lesion)

    def _is_small(self, observation: Observation) -> bool:
        return reaches(self.certainty.criteria.equivocal_up_to_mm, observation.size.long_axis_mm)

    def _is_clear(self, time_point: TimePoint, lesion: int) -> bool:
        """On a poorer exam the model can be sure of an artefact, so there a lesion must also be large."""
        is_large = reaches(time_point.of(lesion).size.long_axis_mm, MEASURABLE_MM)
        is_suspect = may_be_a_ghost(time_point, lesion) or (is_limited(time_point, lesion) and not is_large)
        return self.certainty.is_sure(time_point, lesion) and not is_suspect

    def _is_only_small(self, time_point: TimePoint, lesion: int) -> bool:
        return self._is_clear(time_point, lesion) and not self.pending[lesion].of(lesion).was_hidden

    def _is_confirmed(self, time_point: TimePoint, lesion: int) -> bool:
        """By this later exam. One that may have been there all along must grow as a non-target would have to."""
        criteria, first, now = self.certainty.criteria, self.pending[lesion].of(lesion), time_point.of(lesion)
        if not self._is_clear(time_point, lesion):
            return False
        if first.was_hidden:
            return grew_unequivocally(first.size.long_axis_mm, now.size.long_axis_mm, criteria)
        growth_mm = now.size.long_axis_mm - first.size.long_axis_mm
        return not self._is_small(now) or reaches(growth_mm, criteria.confirming_growth_mm)
