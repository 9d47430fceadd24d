"""Which tracks readers rejected. A rejection covers what they saw, and nothing that is clearly larger."""

from collections.abc import Mapping
from itertools import pairwise

from bmcad.rano.criteria import Criteria, outgrew
from bmcad.tracking.decisions import InForce, Kind
from bmcad.tracking.outlines import Outlines
from bmcad.tracking.tracks import Tracks


class Rejections:
    def __init__(
        self,
        by_exam: Mapping[int, Tracks],
        track_of: Mapping[int, int],
        outlines: Outlines,
        decisions: InForce,
        criteria: Criteria,
    ) -> None:
        """`track_of` gives each outline's track."""
        self.tracks: set[int] = set()
        self.breaks: set[tuple[int, int]] = set()
        """Each is a track, and an outline at which it passes between what is covered and what is not."""
        for track, seen_mm in _sizes_rejected(track_of, outlines, decisions).items():
            covered = [
                (key, not outgrew(outlines.by_key[key].size.long_axis_mm, seen_mm, criteria))
                for tracks in by_exam.values()
                if track in tracks
                for key in tracks[track].outline_keys
                if outlines.by_key[key].kept
            ]
            changes = [(track, key) for (_, before), (key, now) in pairwise(covered) if before != now]
            self.breaks.update(changes[:1])
            if all(is_covered for _, is_covered in covered):
                self.tracks.add(track)


def _sizes_rejected(track_of: Mapping[int, int], outlines: Outlines, decisions: InForce) -> dict[int, float]:
    """For each track on which the last word was a rejection, the largest long axis that was rejected."""
    sizes_mm: dict[int, float] = {}
    for decision in decisions.of(Kind.REJECT, Kind.CONFIRM, Kind.OUTLINE):
        for key in outlines.drawn.get(decision.id, ()):
            sizes_mm.pop(track_of.get(key, 0), None)
        for lesion in decision.details.lesions:
            tracks = {track_of[key] for key in outlines.named_by(lesion) if key in track_of}
            if decision.kind is Kind.REJECT:
                # A later model may draw the very same spot larger.
                redrawn_mm = [outlines.by_key[key].size.long_axis_mm for key in outlines.at_places(lesion)]
                seen_mm = [seen.long_axis_mm for seen in lesion.seen]
                sizes_mm |= dict.fromkeys(tracks, max(seen_mm + redrawn_mm, default=0))
            else:
                sizes_mm = {track: size for track, size in sizes_mm.items() if track not in tracks}
    return sizes_mm
