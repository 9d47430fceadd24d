"""How far a lesion, and its size, can be trusted."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from bmcad.rano.criteria import RELIABLE_OUTLINE_CONFIDENCE, Criteria, reaches
from bmcad.rano.model import Cause, Knowledge, Limit, Observation, Presence, Size, TimePoint


@dataclass(frozen=True)
class Certainty:
    knowledge: Knowledge
    criteria: Criteria

    def is_sure(self, time_point: TimePoint, lesion: int) -> bool:
        """Whether the model is sure of what this time point shows, or a reader is of the lesion."""
        observation = time_point.of(lesion)
        is_confident = reaches(observation.confidence, self.criteria.doubtful_below_confidence)
        return observation.shown and (is_confident or lesion in self.knowledge.confirmed_lesions)

    def doubtful(self, time_point: TimePoint) -> tuple[int, ...]:
        shown = (lesion for lesion, observation in time_point.observations.items() if observation.shown)
        return tuple(lesion for lesion in shown if not self.is_sure(time_point, lesion))


def is_limited(time_point: TimePoint, lesion: int) -> bool:
    """Whether it shows the lesion's site less well than an earlier exam did."""
    return any(limit.poorer == time_point.key for limit in time_point.of(lesion).limits)


def is_spoiled(time_point: TimePoint) -> bool:
    """Whether its images are poorer than an earlier exam's, if only at one lesion's site."""
    at_lesions = (limit for observation in time_point.observations.values() for limit in observation.limits)
    limits = (*time_point.limits, *at_lesions)
    return any(limit.poorer == time_point.key and limit.cause.is_in_the_images for limit in limits)


def is_measured(time_point: TimePoint, lesion: int) -> bool:
    """Whether the lesion has a size of its own here, zero included, that later growth may be counted from."""
    observation = time_point.of(lesion)
    if observation.presence is Presence.FAINT and observation.confidence < RELIABLE_OUTLINE_CONFIDENCE:
        return False
    has_size = observation.presence in (Presence.SEEN, Presence.FAINT, Presence.ABSENT)
    return has_size and not is_limited(time_point, lesion)


def among_themselves(time_points: Sequence[TimePoint]) -> list[TimePoint]:
    """Without the limits that were found against any other exam, such as one before the baseline."""
    keys = {time_point.key for time_point in time_points}

    def kept(limits: Iterable[Limit]) -> tuple[Limit, ...]:
        return tuple(limit for limit in limits if {limit.poorer, limit.better} <= keys)

    return [
        replace(
            time_point,
            limits=kept(time_point.limits),
            observations={
                lesion: replace(one, limits=kept(one.limits)) if one.limits else one
                for lesion, one in time_point.observations.items()
            },
        )
        for time_point in time_points
    ]


def was_there_before(observation: Observation, criteria: Criteria) -> bool:
    """Whether a second look finds it in the previous exam, at about this size."""
    before = observation.in_retrospect
    return before is not None and not reaches(observation.size.long_axis_mm - before.long_axis_mm, criteria.growth_mm)


def may_be_a_ghost(time_point: TimePoint, lesion: int) -> bool:
    return any(limit.poorer == time_point.key and limit.could_add for limit in time_point.of(lesion).limits)


def allowing_for(causes: Collection[Cause], time_points: Sequence[TimePoint]) -> list[TimePoint]:
    """Where an exam is the poorer of two, each lesion in it as near to its size in the better as the limit allows."""
    by_key = {time_point.key: time_point for time_point in time_points}
    observations = {time_point.key: dict(time_point.observations) for time_point in time_points}
    limits = [
        (lesion, limit)
        for time_point in time_points
        for lesion, observation in time_point.observations.items()
        for limit in observation.limits
        if limit.cause in causes and lesion in observations[limit.poorer]
    ]
    for lesion, limit in limits:
        poorer, better = by_key[limit.poorer].of(lesion), by_key[limit.better].of(lesion)
        largest = _as_large_as_it_may_be(poorer, better, limit)
        if largest.size.volume_mm3 > observations[limit.poorer][lesion].size.volume_mm3:
            observations[limit.poorer][lesion] = largest
        elif limit.could_add and poorer.size.volume_mm3 > better.size.volume_mm3:
            observations[limit.poorer][lesion] = replace(poorer, size=better.size)
    return [replace(time_point, observations=observations[time_point.key]) for time_point in time_points]


def _as_large_as_it_may_be(poorer: Observation, better: Observation, limit: Limit) -> Observation:
    if not better.shown or poorer.presence in (Presence.MERGED, Presence.NOT_IMAGED):
        return poorer
    seen, known = poorer.size, better.size
    scale = min((seen.long_axis_mm + limit.could_hide_mm) / max(known.long_axis_mm, 0.1), 1)
    size = Size(
        long_axis_mm=max(seen.long_axis_mm, round(known.long_axis_mm * scale, 1)),
        short_axis_mm=max(seen.short_axis_mm, round(known.short_axis_mm * scale, 1)),
        volume_mm3=max(seen.volume_mm3, round(known.volume_mm3 * scale**3)),
        slices=seen.slices,
    )
    if poorer.shown:
        return replace(poorer, size=size)
    if scale == 1 and limit.cause is not Cause.OUTLINE:
        return replace(poorer, presence=Presence.NOT_IMAGED, size=size)
    return replace(poorer, presence=Presence.FAINT, size=size, confidence=RELIABLE_OUTLINE_CONFIDENCE)
