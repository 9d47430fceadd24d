"""Follow each lesion from one exam to the next. A track is named by the key of its first outline."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bmcad.imaging.measure import RESOLVED_STEPS
from bmcad.imaging.volume import Array, Geometry
from bmcad.rano.model import Presence
from bmcad.tracking.matching import SLACK_MM, Distances, Ellipsoid, match, shift_allowance_mm
from bmcad.tracking.outline import Outline

THICKER = 1.2
"""Slices count as thicker than others from this many times their step."""
SLACK_PER_SLICE_MM = 0.25


@dataclass(frozen=True, eq=False)
class Outlined:
    """One exam's outlines, by key, and the geometry of its images."""

    outlines: Mapping[int, Outline]
    images: Geometry


def could_show(images: Geometry, place: Ellipsoid, long_axis_mm: float, seen_on_slice_mm: float) -> bool:
    too_coarse = images.slice_mm > THICKER * seen_on_slice_mm and long_axis_mm < RESOLVED_STEPS * images.slice_mm
    return bool(images.grid.contains(place.centre)) and not too_coarse


@dataclass(frozen=True, eq=False)
class TrackPoint:
    """One track at one exam."""

    presence: Presence
    place: Ellipsoid
    last_seen: tuple[float, float]
    """Its long axis, and the slice step, when it was last outlined."""
    outline_keys: tuple[int, ...] = ()
    merged_into: int | None = None
    is_first: bool = False
    weak_before: int | None = None
    """At its first point: the key of a weak candidate at this place in the previous exam."""


type Tracks = dict[int, TrackPoint]
"""All tracks at one exam."""


@dataclass
class Separations:
    """Where readers' decisions keep an outline off a track."""

    unlinked: set[int] = field(default_factory=set)
    """Outlines that start a track of their own."""
    barred: set[tuple[int, int]] = field(default_factory=set)
    """Each is a track, and an outline that it may not take."""


def start(exam: Outlined) -> Tracks:
    return {key: _outlined_at(exam, key) for key, outline in exam.outlines.items() if outline.kept}


def follow(exam: Outlined, prior: Outlined, before: Tracks, to_prior: Array, separations: Separations) -> Tracks:
    """The prior's tracks carried into this exam, and a new one for each lesion that is left over."""
    step = _Step(exam, prior, before, to_prior, separations)
    step.take(step.present, step.free, may_shift=True)
    step.take(list(before), step.free)
    hosts = list(step.tracks)
    step.add_split_parts(hosts)
    step.add_merged(hosts)
    step.take(step.present, step.weak)
    step.add_unseen()
    step.add_new()
    return step.tracks


def joined(tracks: Tracks, same_as: Mapping[int, int], rejected: Collection[int]) -> Tracks:
    """The tracks after a reader's links and rejections."""
    best_seen_first = sorted(tracks.items(), key=lambda item: list(Presence).index(item[1].presence))
    result: Tracks = {}
    for track, point in best_seen_first:
        name = same_as.get(track, track)
        if name in rejected:
            continue
        if point.merged_into is not None:
            host = same_as.get(point.merged_into, point.merged_into)
            # A real lesion does not disappear into something that was rejected.
            point = tracks[point.merged_into] if host in rejected else replace(point, merged_into=host)
        first = result.get(name)
        result[name] = replace(first, outline_keys=first.outline_keys + point.outline_keys) if first else point
    return result


def _outlined_at(exam: Outlined, key: int) -> TrackPoint:
    outline = exam.outlines[key]
    presence = Presence.SEEN if outline.kept else Presence.FAINT
    return TrackPoint(presence, Ellipsoid.of(outline), (outline.size.long_axis_mm, exam.images.slice_mm), (key,))


class _Step:
    """From a prior to the next exam."""

    def __init__(
        self, exam: Outlined, prior: Outlined, before: Tracks, to_prior: Array, separations: Separations
    ) -> None:
        self.exam, self.prior, self.before, self.to_prior = exam, prior, before, to_prior
        self.separations = separations
        to_exam = np.linalg.inv(to_prior)
        self.expected = {track: point.place.moved(to_exam) for track, point in before.items()}
        self.present = [track for track, point in before.items() if point.presence is not Presence.ABSENT]
        linkable = {key: outline for key, outline in exam.outlines.items() if key not in separations.unlinked}
        self.free = {key: Ellipsoid.of(outline) for key, outline in linkable.items() if outline.kept}
        self.weak = {key: Ellipsoid.of(outline) for key, outline in linkable.items() if not outline.kept}
        self.masses = [*self.free.values(), *(self.expected[track] for track in self.present)]
        self.slack_mm = SLACK_MM + SLACK_PER_SLICE_MM * max(exam.images.slice_mm, prior.images.slice_mm)
        self.tracks: Tracks = {}

    def take(self, tracks: list[int], offered: dict[int, Ellipsoid], may_shift: bool = False) -> None:
        """Tracks that have no outline yet take those at their places, out of `offered`."""
        waiting, keys = [track for track in tracks if track not in self.tracks], list(offered)
        places = [self.expected[track] for track in waiting]
        slack_mm = self.slack_mm + (shift_allowance_mm(places, self.masses) if may_shift else 0)
        barred = [
            (waiting.index(track), keys.index(key))
            for track, key in self.separations.barred
            if track in waiting and key in offered
        ]
        for row, column in match(places, list(offered.values()), slack_mm, barred).items():
            self.tracks[waiting[row]] = _outlined_at(self.exam, keys[column])
            del offered[keys[column]]

    def add_split_parts(self, hosts: list[int]) -> None:
        """An outline whose centre lies where a lesion was is a part of that lesion."""
        for key, part in list(self.free.items()):
            origins = [one for one in hosts if one in self.present and (one, key) not in self.separations.barred]
            between = Distances([part], [self.expected[track] for track in origins])
            depths_mm = between.column_radius[0] - between.apart[0]
            if depths_mm.max(initial=0) > 0:
                origin = origins[depths_mm.argmax()]
                self.tracks[origin] = replace(
                    self.tracks[origin], outline_keys=(*self.tracks[origin].outline_keys, key)
                )
                del self.free[key]

    def add_merged(self, hosts: list[int]) -> None:
        """A lesion has merged into another whose outline now covers most of its place."""
        for track in (track for track in self.present if track not in self.tracks):
            place = self.expected[track]
            between = Distances([place], [self.tracks[host].place for host in hosts])
            depths_mm = between.column_radius[0] + between.row_radius[0] / 2 - between.apart[0]
            if depths_mm.max(initial=0) > 0:
                host = hosts[depths_mm.argmax()]
                self.tracks[track] = TrackPoint(Presence.MERGED, place, self.before[track].last_seen, merged_into=host)

    def add_unseen(self) -> None:
        for track, point in self.before.items():
            if track not in self.tracks:
                place = self.expected[track]
                gone = track not in self.present or could_show(self.exam.images, place, *point.last_seen)
                self.tracks[track] = TrackPoint(
                    Presence.ABSENT if gone else Presence.NOT_IMAGED, place, point.last_seen
                )

    def add_new(self) -> None:
        taken = {key for point in self.tracks.values() for key in point.outline_keys}
        new = [key for key, outline in self.exam.outlines.items() if outline.kept and key not in taken]
        taken_before = {key for point in self.before.values() for key in point.outline_keys}
        weak_before = [key for key in self.prior.outlines if key not in taken_before]
        places = [Ellipsoid.of(self.exam.outlines[key]).moved(self.to_prior) for key in new]
        hints = match(places, [Ellipsoid.of(self.prior.outlines[key]) for key in weak_before], self.slack_mm / 2)
        for row, key in enumerate(new):
            point = _outlined_at(self.exam, key)
            self.tracks[key] = replace(
                point,
                is_first=True,
                weak_before=weak_before[hints[row]] if row in hints else None,
            )
