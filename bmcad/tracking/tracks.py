"""Follow each lesion from one exam to the next. A track is named by the key of its first detection."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bmcad.imaging.measure import RESOLVED_STEPS
from bmcad.imaging.volume import Array, Grid
from bmcad.rano.model import Presence
from bmcad.tracking.findings import Outline
from bmcad.tracking.matching import SLACK_MM, Distances, Site, match, shift_allowance_mm

THICKER = 1.2


@dataclass(frozen=True, eq=False)
class Detected:
    """One exam's detections, by key, and the grid of its images."""

    spots: Mapping[int, Outline]
    grid: Grid

    @property
    def slice_mm(self) -> float:
        return float(self.grid.spacing_mm.max())

    def could_show(self, site: Site, long_axis_mm: float, seen_on_slice_mm: float) -> bool:
        too_coarse = self.slice_mm > THICKER * seen_on_slice_mm and long_axis_mm < RESOLVED_STEPS * self.slice_mm
        return bool(self.grid.contains(site.centre)) and not too_coarse


@dataclass(frozen=True, eq=False)
class Trace:
    """One track at one exam."""

    presence: Presence
    site: Site
    last_seen: tuple[float, float]
    """Its long axis, and the slice step, when it was last outlined."""
    outline_keys: tuple[int, ...] = ()
    merged_into: int | None = None
    is_first: bool = False
    weak_before: int | None = None
    """At a first sighting: a weak spot at this place in the previous exam."""
    was_hidden: bool = False


type Traces = dict[int, Trace]


def _seen(exam: Detected, key: int) -> Trace:
    spot = exam.spots[key]
    presence = Presence.SEEN if spot.kept else Presence.FAINT
    return Trace(presence, Site.of(spot), (spot.size.long_axis_mm, exam.slice_mm), (key,))


def start(exam: Detected) -> Traces:
    return {key: _seen(exam, key) for key, spot in exam.spots.items() if spot.kept}


def follow(exam: Detected, prior: Detected, before: Traces, to_prior: Array, apart: Collection[int] = ()) -> Traces:
    """The prior's tracks carried into this exam, and a new one for each lesion left over or listed in `apart`."""
    to_exam = np.linalg.inv(to_prior)
    sites = {track: trace.site.moved(to_exam) for track, trace in before.items()}
    kept = {key: Site.of(spot) for key, spot in exam.spots.items() if spot.kept and key not in apart}
    weak = {key: Site.of(spot) for key, spot in exam.spots.items() if not spot.kept}
    present = [track for track, trace in before.items() if trace.presence is not Presence.ABSENT]
    masses = [*kept.values(), *(sites[track] for track in present)]
    slack_mm = SLACK_MM + max(exam.slice_mm, prior.slice_mm) / 4
    traces: Traces = {}

    def claim(tracks: list[int], spots: dict[int, Site], may_shift: bool) -> None:
        tracks, keys = [track for track in tracks if track not in traces], list(spots)
        rows = [sites[track] for track in tracks]
        slack = slack_mm + (shift_allowance_mm(rows, masses) if may_shift else 0)
        for row, column in match(rows, list(spots.values()), slack).items():
            traces[tracks[row]] = _seen(exam, keys[column])
            del spots[keys[column]]

    claim(present, kept, may_shift=True)
    claim(list(before), kept, may_shift=False)
    hosts = list(traces)

    for key, site in list(kept.items()):
        origins = [track for track in hosts if track in present]
        between = Distances([site], [sites[track] for track in origins])
        if origins and (depth := between.column_radius[0] - between.apart[0]).max() > 0:
            track = origins[depth.argmax()]
            traces[track] = replace(traces[track], outline_keys=(*traces[track].outline_keys, key))
            del kept[key]
    for track in present:
        if track not in traces and hosts:
            between = Distances([sites[track]], [traces[host].site for host in hosts])
            depth = between.column_radius[0] + between.row_radius[0] / 2 - between.apart[0]
            if depth.max() > 0:
                traces[track] = Trace(Presence.MERGED, sites[track], before[track].last_seen, (), hosts[depth.argmax()])
    claim(present, weak, may_shift=False)
    for track, trace in before.items():
        if track not in traces:
            gone = track not in present or exam.could_show(sites[track], *trace.last_seen)
            traces[track] = Trace(Presence.ABSENT if gone else Presence.NOT_IMAGED, sites[track], trace.last_seen)

    fresh = [key for key, spot in exam.spots.items() if key in kept or (key in apart and spot.kept)]
    used = {key for trace in before.values() for key in trace.outline_keys}
    unused = [key for key in prior.spots if key not in used]
    there = [Site.of(exam.spots[key]).moved(to_prior) for key in fresh]
    found = match(there, [Site.of(prior.spots[key]) for key in unused], slack_mm / 2)
    for row, key in enumerate(fresh):
        trace = _seen(exam, key)
        earlier = unused[found[row]] if row in found else None
        traces[key] = replace(
            trace, is_first=True, weak_before=earlier, was_hidden=not prior.could_show(there[row], *trace.last_seen)
        )
    return traces


def joined(traces: Traces, same_as: Mapping[int, int], rejected: Collection[int]) -> Traces:
    """The traces after a reader's links and rejections."""
    order = list(Presence)
    result: Traces = {}
    for track, trace in sorted(traces.items(), key=lambda item: order.index(item[1].presence)):
        name = same_as.get(track, track)
        if name in rejected:
            continue
        if trace.merged_into is not None:
            host = same_as.get(trace.merged_into, trace.merged_into)
            # A real lesion does not disappear into a spot that was rejected.
            trace = traces[trace.merged_into] if host in rejected else replace(trace, merged_into=host)
        first = result.get(name)
        result[name] = replace(first, outline_keys=(*first.outline_keys, *trace.outline_keys)) if first else trace
    return result
