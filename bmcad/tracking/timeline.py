"""Which detections are one lesion, and the number that it goes by."""

from dataclasses import replace

import numpy as np

from bmcad.tracking.decisions import Decided, Kind
from bmcad.tracking.findings import Outline
from bmcad.tracking.history import History
from bmcad.tracking.numbering import Numbering
from bmcad.tracking.outlines import Outlines
from bmcad.tracking.tracks import Detected, Traces, follow, joined, start


class Timeline:
    def __init__(self, history: History, decided: Decided, model: str, last_exam: int, numbering: Numbering) -> None:
        """From the first exam to `last_exam`, as `model` outlines them."""
        self.history, self.numbering = history, numbering
        self.exams = history.analysed[: list(history.facts).index(last_exam) + 1]
        self.outlines = Outlines.by(model, history, decided)
        self.spots = self.outlines.spots
        raw = self._follow(decided.outline_keys(Kind.UNLINK))
        track_of = {
            key: track for traces in raw.values() for track, trace in traces.items() for key in trace.outline_keys
        }
        same_as = decided.links(track_of)
        track_of = {key: same_as.get(track, track) for key, track in track_of.items()}
        rejected = decided.rejected(track_of)

        self.retired: dict[int, tuple[int, ...]] = {}
        firsts = ((track, trace) for traces in raw.values() for track, trace in traces.items() if trace.is_first)
        numbers = self._number(track_of, {track: trace.weak_before or 0 for track, trace in firsts})
        self.number_of = {key: numbers[track] for key, track in track_of.items()}
        """The lesion that each detection belongs to."""
        self.rejected = {numbers[track] for track in rejected}
        self.traces = {
            exam_id: {
                numbers[track]: replace(trace, merged_into=numbers.get(trace.merged_into or 0))
                for track, trace in sorted(joined(traces, same_as, rejected).items(), key=lambda item: numbers[item[0]])
            }
            for exam_id, traces in raw.items()
        }
        """By exam, then by lesion number."""

    def _follow(self, apart: set[int]) -> dict[int, Traces]:
        by_exam: dict[int, dict[int, Outline]] = {exam_id: {} for exam_id in self.history.facts}
        for key, spot in sorted(self.spots.items(), key=lambda item: -item[1].size.long_axis_mm):
            by_exam[self.history.outline_keys[key].exam_id][key] = spot
        exams = {exam_id: Detected(spots, self.history.facts[exam_id].grid) for exam_id, spots in by_exam.items()}
        traces: dict[int, Traces] = {}
        for exam_id in (exam.id for exam in self.exams):
            if (link := self.history.links[exam_id]) is None:
                traces[exam_id] = start(exams[exam_id])
            else:
                traces[exam_id] = follow(
                    exams[exam_id], exams[link.prior_id], traces[link.prior_id], np.array(link.matrix), apart
                )
        return traces

    def _number(self, track_of: dict[int, int], weak_before: dict[int, int]) -> dict[int, int]:
        """A track keeps the first number that any of its detections was sent under; else it takes the next unused.

        A lesion that another model reported, and this one only hints at until later, keeps its number too.
        """
        members: dict[int, list[int]] = {}
        for key, track in track_of.items():
            members.setdefault(track, []).append(key)
        numbers: dict[int, int] = {}
        taken: set[int] = set()
        for track, keys in members.items():
            rows = [self.outlines.row(key) for key in keys]
            hints = {weak_before.get(track, 0)} & self.outlines.dropped
            sent = sorted({self.numbering.of_row.get(key, 0) for key in (*keys, *rows, *hints)} - taken - {0})
            sent = sent or [self.numbering.fresh()]
            numbers[track], self.retired[sent[0]] = sent[0], tuple(sent[1:])
            self.numbering.settle(rows, sent)
            taken.update(sent)
        return numbers
