"""Which lesions are new, and which of those are equivocal."""

import datetime as dt
from dataclasses import dataclass, field

from bmcad.rano.criteria import Criteria, reaches
from bmcad.rano.model import Knowledge, Observation, Presence, TimePoint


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

    knowledge: Knowledge
    criteria: Criteria
    known: set[int] = field(default_factory=set)
    pending: dict[int, TimePoint] = field(default_factory=dict)
    """Each equivocal lesion's first time point."""

    def read(self, time_point: TimePoint, is_first: bool) -> NewLesions:
        fresh = {
            n: observation
            for n, observation in sorted(time_point.observations.items())
            if observation.shown and n not in self.known
        }
        self.known |= set(fresh)
        if is_first:
            return NewLesions()
        old = [lesion for lesion, observation in fresh.items() if self._was_there(observation)]
        arrived = [lesion for lesion in fresh if lesion not in old]
        self.pending |= {lesion: time_point for lesion in arrived if self._is_equivocal(lesion, fresh[lesion])}

        seen = [lesion for lesion in self.pending if time_point.of(lesion).presence is Presence.SEEN]
        settled = {lesion for lesion in seen if self._grew(self.pending[lesion].of(lesion), time_point.of(lesion))}
        sure = [n for n in seen if not self._doubtful(time_point.of(n)) and not self.pending[n].of(n).was_hidden]
        if len(sure) >= self.criteria.small_new_lesions_for_progression:
            settled |= set(sure)
        dates = [self.pending.pop(lesion).date for lesion in settled]
        new = tuple(lesion for lesion in arrived if lesion not in self.pending)
        return NewLesions(
            new=new,
            equivocal=tuple(lesion for lesion in sorted(self.pending) if time_point.of(lesion).shown),
            confirmed=tuple(sorted(settled - set(new))),
            in_retrospect=tuple(old),
            first_shown=min(dates, default=time_point.date if new else None),
        )

    def _was_there(self, observation: Observation) -> bool:
        before = observation.in_retrospect
        return before is not None and not self._grew(Observation(size=before), observation)

    def _grew(self, before: Observation, now: Observation) -> bool:
        return reaches(now.size.long_axis_mm - before.size.long_axis_mm, self.criteria.growth_mm)

    def _doubtful(self, observation: Observation) -> bool:
        return observation.confidence < self.criteria.doubtful_below_confidence

    def _is_equivocal(self, lesion: int, observation: Observation) -> bool:
        if self.criteria.any_new_lesion_is_progression or lesion in self.knowledge.confirmed_lesions:
            return False
        small = reaches(self.criteria.equivocal_up_to_mm, observation.size.long_axis_mm)
        return small or self._doubtful(observation) or observation.was_hidden
