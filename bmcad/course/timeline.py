"""Which detections are one lesion, and the number that it goes by."""

from dataclasses import replace

import numpy as np
from pydicom.uid import generate_uid

from bmcad.course.decisions import Decided, Kind
from bmcad.course.history import History
from bmcad.course.tracks import Detected, Traces, follow, joined, start
from bmcad.findings import Spot


class Timeline:
    def __init__(self, history: History, decided: Decided) -> None:
        self.history = history
        self.links = {exam.id: history.link_back(exam) for exam in history.analysed}
        self.spots = self._spots(decided)
        raw = self._follow(decided.detections(Kind.UNLINK))
        track_of = {
            key: track for traces in raw.values() for track, trace in traces.items() for key in trace.detections
        }
        same_as = decided.links(track_of)
        track_of = {key: same_as.get(track, track) for key, track in track_of.items()}
        rejected = decided.rejected(track_of)

        self.tracking_uids = dict(history.tracking_uids)
        self.retired: dict[int, tuple[int, ...]] = {}
        numbers = self._number(track_of)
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

    def chain(self, exam_id: int) -> list[int]:
        """The exam, after all those that it is aligned with, directly or through others."""
        chain = [exam_id]
        while link := self.links[chain[-1]]:
            chain.append(link.prior_id)
        return chain[::-1]

    def _spots(self, decided: Decided) -> dict[int, Spot]:
        added = decided.detections(Kind.ADD)
        replaced = {key for details in decided.of(Kind.ADD) for key in details["replaces"]}
        rows = self.history.detections
        return {
            key: spot
            for key, spot in self.history.spots.items()
            if key not in replaced and (key in added or not rows[key].by_reader)
        }

    def _follow(self, apart: set[int]) -> dict[int, Traces]:
        by_exam: dict[int, dict[int, Spot]] = {exam_id: {} for exam_id in self.links}
        for key, spot in sorted(self.spots.items(), key=lambda item: -item[1].size.long_axis_mm):
            by_exam[self.history.detections[key].exam_id][key] = spot
        exams = {exam_id: Detected(spots, self.history.facts[exam_id].grid) for exam_id, spots in by_exam.items()}
        traces: dict[int, Traces] = {}
        for exam_id, link in self.links.items():
            if link is None:
                traces[exam_id] = start(exams[exam_id])
            else:
                traces[exam_id] = follow(
                    exams[exam_id], exams[link.prior_id], traces[link.prior_id], np.array(link.matrix), apart
                )
        return traces

    def _number(self, track_of: dict[int, int]) -> dict[int, int]:
        """A track keeps the first number that any of its detections was sent under; else it takes the next unused."""
        members: dict[int, list[int]] = {}
        for key, track in track_of.items():
            members.setdefault(track, []).append(key)
        numbers: dict[int, int] = {}
        taken: set[int] = set()
        last = self.history.patient.last_lesion_number
        for track, keys in members.items():
            sent = sorted({self.history.detections[key].lesion_number or 0 for key in keys} - taken - {0})
            if not sent:
                last += 1
                sent, self.tracking_uids[last] = [last], generate_uid(None)
            numbers[track], self.retired[sent[0]] = sent[0], tuple(sent[1:])
            taken.update(sent)
        return numbers
