"""The outlines that a comparison rests on: one model's throughout, and the readers' own."""

from dataclasses import replace

from bmcad.rano.criteria import dwarfs
from bmcad.tracking.decisions import Decision, InForce, Kind
from bmcad.tracking.history import History
from bmcad.tracking.matching import Distances, Ellipsoid, paired
from bmcad.tracking.outline import Outline
from bmcad.tracking.references import LesionReference, Seen


class Outlines:
    """Two models' outlines differ, and that must not read as growth or as a new lesion.

    So an exam that another model analysed is seen here as this model measured it again. Each such outline goes by the
    key of the one that it stands in for, and so has its lesion's number.
    """

    def __init__(self, model: str, history: History, decisions: InForce) -> None:
        self.history = history
        self.of_exam: dict[int, dict[int, Outline]] = {}
        self.dropped: set[int] = set()
        """The keys of outlines that were reported, and that this model does not take for lesions."""
        self.drawn: dict[int, list[int]] = {}
        """By decision: those of the reader's own outlines that count."""
        self.corrected: set[int] = set()
        """The exams from which a reader has taken an outline."""
        self.refuted: set[int] = set()
        """The exams in which a second post-contrast series ruled out a doubtful spot."""
        self._stand_ins: dict[int, int] = {}
        seen = [one for decision in decisions.all for one in decision.details.seen]
        for exam_id, facts in history.facts.items():
            self.of_exam[exam_id] = self._by_model(exam_id, None)
            if model in facts.remeasured_by:
                for later in facts.remeasured_by[: facts.remeasured_by.index(model) + 1]:
                    self._give_way(exam_id, self._by_model(exam_id, later), seen)
            self._weigh_second_opinions(exam_id, seen)
        for decision in decisions.of(Kind.OUTLINE):
            if decision.details.exam_id in self.of_exam:
                self._correct(decision.details.exam_id, decision)
        self.by_key = {key: outline for outlines in self.of_exam.values() for key, outline in outlines.items()}

    def stored_key(self, key: int) -> int:
        """The stored outline that the key stands for here."""
        return self._stand_ins.get(key, key)

    def at_places(self, lesion: LesionReference) -> list[int]:
        """The outline that now lies at each place where the person saw the lesion."""
        return [key for seen in lesion.seen for key in self._at(seen)[:1]]

    def named_by(self, lesion: LesionReference) -> list[int]:
        """The outlines that are that lesion's: by place and Tracking UID, or failing that by either."""
        placed, reported = self.at_places(lesion), self._reported_as(lesion.tracking_uid)
        return list(dict.fromkeys([*(key for key in placed if key in reported), *(placed or reported)]))

    def _at(self, seen: Seen) -> list[int]:
        return seen.among(self.of_exam.get(seen.exam_id, {}))

    def _reported_as(self, tracking_uid: str) -> list[int]:
        numbers = {number for number, uid in self.history.tracking_uids.items() if uid == tracking_uid}
        return [key for key in self.by_key if self.history.outlines[key].lesion_number in numbers]

    def _by_model(self, exam_id: int, remeasured_by: str | None) -> dict[int, Outline]:
        return {
            key: stored.outline
            for key, stored in self.history.outlines_of[exam_id].items()
            if not stored.by_reader and stored.remeasured_by == remeasured_by
        }

    def _give_way(self, exam_id: int, new: dict[int, Outline], seen: list[Seen]) -> None:
        """One exam's outlines give way to a later model's. One that a decision is about stays, if that has none."""
        decided = {key for one in seen if one.exam_id == exam_id for key in self._at(one)[:1]}
        old = {
            key: outline
            for key, outline in self.of_exam[exam_id].items()
            if outline.kept or self.history.outlines[self.stored_key(key)].lesion_number
        }
        twins = paired(old, {key: outline for key, outline in new.items() if outline.kept})
        unpaired = {key: outline for key, outline in old.items() if key not in twins}
        twins |= paired(unpaired, {key: outline for key, outline in new.items() if not outline.kept})
        outlines = self.of_exam[exam_id] = {key: outline for key, outline in new.items() if key not in twins.values()}
        for key, outline in old.items():
            twin = new[twins[key]] if key in twins else None
            if key in decided and not (twin and twin.kept):
                outlines[key] = outline
                continue
            outlines[key] = twin or replace(outline, kept=False)
            if twin:
                self._stand_ins[key] = twins[key]
            if outline.kept and not outlines[key].kept:
                self.dropped.add(key)

    def _weigh_second_opinions(self, exam_id: int, seen: list[Seen]) -> None:
        """A refuted spot becomes a weak candidate, unless a decision is about it."""
        outlines = self.of_exam[exam_id]
        for key, outline in outlines.items():
            if outline.second_opinion:
                outlines[key] = replace(outline, confidence=max(outline.confidence, outline.second_opinion))
            elif outline.second_opinion == 0 and not any(
                key in self._at(one)[:1] for one in seen if one.exam_id == exam_id
            ):
                outlines[key] = replace(outline, kept=False)
                self.refuted.add(exam_id)

    def _correct(self, exam_id: int, decision: Decision) -> None:
        """Take out what the reader removed, and put their outlines in place of any that a model has drawn there."""
        outlines, details = self.of_exam[exam_id], decision.details
        left = {key for seen in details.left for key in self._at(seen)[:1]}
        for seen in details.removed:
            self.corrected.add(exam_id)
            there = [key for key in self._at(seen) if key not in left]
            self._remove(exam_id, there[:1] + [key for key in there[1:] if not outlines[key].kept])
        drawn = self.drawn[decision.id] = []
        for key, stored in self.history.outlines_of[exam_id].items():
            if stored.decision_id != decision.id:
                continue
            unseen = {other: outline for other, outline in outlines.items() if other not in (*left, *drawn)}
            rivals = _sharing_a_centre(stored.outline, unseen)
            seen_mm = max([stored.outline.size.long_axis_mm, *(seen.long_axis_mm for seen in details.removed)])
            # A nodule that a reader marked must not hide a mass that a later analysis finds around it.
            if not any(outlines[other].kept and dwarfs(outlines[other].size.long_axis_mm, seen_mm) for other in rivals):
                self._remove(exam_id, rivals)
                outlines[key] = stored.outline
                drawn.append(key)

    def _remove(self, exam_id: int, keys: list[int]) -> None:
        for key in keys:
            del self.of_exam[exam_id][key]
            self.dropped.discard(key)


def _sharing_a_centre(outline: Outline, others: dict[int, Outline]) -> list[int]:
    """Those that hold its centre, or whose centre it holds."""
    between = Distances([Ellipsoid.of(outline)], [Ellipsoid.of(other) for other in others.values()])
    return [key for key, inside in zip(others, (between.apart <= between.larger_radius)[0], strict=True) if inside]
