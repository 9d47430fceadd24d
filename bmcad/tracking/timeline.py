"""Which outlines are one lesion, and the number that it goes by."""

from dataclasses import replace

from bmcad.rano.criteria import Criteria
from bmcad.tracking.decisions import InForce, Kind
from bmcad.tracking.history import History
from bmcad.tracking.numbering import Numbering
from bmcad.tracking.outlines import Outlines
from bmcad.tracking.references import LesionReference
from bmcad.tracking.rejections import Rejections
from bmcad.tracking.tracks import Outlined, Separations, Tracks, follow, joined, start


class Timeline:
    def __init__(
        self, history: History, decisions: InForce, last_exam: int, numbering: Numbering, criteria: Criteria
    ) -> None:
        """From the first exam to `last_exam`, as that one's model outlines them."""
        self.history, self.numbering = history, numbering
        self.exams = history.analysed[: list(history.facts).index(last_exam) + 1]
        self.outlines = Outlines(history.facts[last_exam].model, history, decisions)
        unlinked = {key for lesion in decisions.lesions(Kind.UNLINK) for key in self.outlines.at_places(lesion)}
        self.separations = Separations(unlinked)
        while True:
            self._follow()
            rejections = Rejections(self._by_exam, self._track_of_any, self.outlines, decisions, criteria)
            if rejections.breaks <= self.separations.barred:
                break
            self.separations.barred |= rejections.breaks

        self._same_as = self._links(decisions)
        self.retired: dict[int, tuple[int, ...]] = {}
        """By lesion: the other numbers under which it was once reported."""
        self._numbers = self._number()
        self.number_of = {key: self._number_of_track(track) for key, track in self._track_of.items()}
        """The lesion that each outline belongs to, rejected or not."""
        rejected = {self._same_as.get(track, track) for track in rejections.tracks}
        self.rejected = {self._numbers[track] for track in rejected}
        self.points = {exam_id: self._by_number(tracks, rejected) for exam_id, tracks in self._by_exam.items()}
        """By exam, then by lesion number."""

    def number_now(self, lesion: LesionReference) -> int | None:
        """The number of the lesion that a decision names, or None if nothing is outlined as that lesion any more."""
        track = self._track_named(lesion)
        return self._number_of_track(track) if track else None

    def _follow(self) -> None:
        exams = {exam.id: self._outlined(exam.id) for exam in self.exams}
        self._by_exam: dict[int, Tracks] = {}
        for exam_id, exam in exams.items():
            if link := self.history.links[exam_id]:
                before = self._by_exam[link.prior_id]
                self._by_exam[exam_id] = follow(exam, exams[link.prior_id], before, link.matrix, self.separations)
            else:
                self._by_exam[exam_id] = start(exam)
        points = [(track, point) for tracks in self._by_exam.values() for track, point in tracks.items()]
        self._track_of = {key: track for track, point in points for key in point.outline_keys}
        self._hints = {track: point.weak_before for track, point in points if point.weak_before}
        """The weak candidate that lay at a track's place before it began."""
        self._track_of_any = {key: track for track, key in self._hints.items()} | self._track_of

    def _outlined(self, exam_id: int) -> Outlined:
        largest_first = sorted(self.outlines.of_exam[exam_id].items(), key=lambda item: -item[1].size.long_axis_mm)
        return Outlined(dict(largest_first), self.history.facts[exam_id])

    def _track_named(self, lesion: LesionReference) -> int | None:
        return next(filter(None, map(self._track_of_any.get, self.outlines.named_by(lesion))), None)

    def _links(self, decisions: InForce) -> dict[int, int]:
        """For each track that a reader joined to another, the one that names them both."""
        same_as: dict[int, int] = {}
        for decision in decisions.of(Kind.LINK):
            tracks = {track for lesion in decision.details.lesions if (track := self._track_named(lesion))}
            names = {same_as.get(track, track) for track in tracks}
            same_as |= {track: min(names) for track in (*tracks, *same_as) if same_as.get(track, track) in names}
        return same_as

    def _number(self) -> dict[int, int]:
        """A track keeps the first number that any of its outlines was sent under; else it takes the next unused.

        A lesion that another model reported, and this one only hints at until later, keeps its number too.
        """
        members: dict[int, list[int]] = {}
        for key, track in self._track_of.items():
            members.setdefault(self._same_as.get(track, track), []).append(key)
        numbers: dict[int, int] = {}
        taken: set[int] = set()
        for track, keys in members.items():
            stored_keys = [self.outlines.stored_key(key) for key in keys]
            hints = {self._hints.get(track, 0)} & self.outlines.dropped
            used = {number for key in (*keys, *stored_keys, *hints) if (number := self.numbering.of_outline.get(key))}
            first, *others = sent = sorted(used - taken) or [self.numbering.fresh(keys[0])]
            numbers[track], self.retired[first] = first, tuple(others)
            self.numbering.settle(stored_keys, sent)
            taken.update(sent)
        return numbers

    def _number_of_track(self, track: int) -> int:
        return self._numbers[self._same_as.get(track, track)]

    def _by_number(self, tracks: Tracks, rejected: set[int]) -> Tracks:
        points = {
            self._numbers[track]: replace(point, merged_into=point.merged_into and self._numbers[point.merged_into])
            for track, point in joined(tracks, self._same_as, rejected).items()
        }
        return dict(sorted(points.items()))
