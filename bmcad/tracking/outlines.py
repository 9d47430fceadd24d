"""The outlines that a comparison rests on: one model's throughout, and the readers' own."""

from dataclasses import dataclass, field, replace

from bmcad.tracking.decisions import Decided, Kind
from bmcad.tracking.findings import Outline
from bmcad.tracking.history import History
from bmcad.tracking.matching import Site, match


@dataclass
class Outlines:
    """Two models' outlines differ, and that must not read as growth or as a new lesion.

    So an exam that another model analysed is seen here as this model measured it again. Each such outline goes by the
    key of the detection that it stands for, and so has its lesion's number and decisions.
    """

    spots: dict[int, Outline] = field(default_factory=dict)
    stand_ins: dict[int, int] = field(default_factory=dict)
    dropped: set[int] = field(default_factory=set)
    """Detections that were reported, and that this model does not take for lesions."""

    @classmethod
    def by(cls, model: str, history: History, decided: Decided) -> Outlines:
        added = decided.outline_keys(Kind.ADD)
        replaced = {key for details in decided.of(Kind.ADD) for key in details["replaces"]}
        outlines = cls()
        for exam_id, facts in history.facts.items():
            by_model: dict[str | None, list[int]] = {}
            for row in history.detections_of[exam_id]:
                if row.id in added or not row.by_reader:
                    by_model.setdefault(row.remeasured_by, []).append(row.id)
            own = by_model.get(None, [])
            exam = cls({key: history.spots[key] for key in own})
            automatic = set(own) - added
            redrawn = bool(automatic) and automatic <= replaced
            if model in facts.remeasured_by and not redrawn:
                for later in facts.remeasured_by[: facts.remeasured_by.index(model) + 1]:
                    exam._take(by_model.get(later, []), history, decided.named(), added | replaced)
            outlines.spots |= {key: spot for key, spot in exam.spots.items() if key not in replaced}
            outlines.stand_ins |= exam.stand_ins
            outlines.dropped |= exam.dropped
        return outlines

    def row(self, key: int) -> int:
        """The stored detection whose outline the key has here."""
        return self.stand_ins.get(key, key)

    def _take(self, keys: list[int], history: History, named: set[int], by_readers: set[int]) -> None:
        """One exam's outlines give way to a later model's, except where a reader has had a say."""
        old = {
            key: spot
            for key, spot in self.spots.items()
            if spot.kept or history.outline_keys[self.row(key)].lesion_number
        }
        new = {key: history.spots[key] for key in keys}
        twins = _paired(old, {key: spot for key, spot in new.items() if spot.kept})
        weak = {key: spot for key, spot in new.items() if not spot.kept}
        twins |= _paired({key: spot for key, spot in old.items() if key not in twins}, weak)
        self.spots = {key: spot for key, spot in new.items() if key not in twins.values()}
        for key, spot in old.items():
            twin = new.get(twins.get(key, 0))
            if key in by_readers or (key in named and not (twin and twin.kept)):
                self.spots[key] = spot
                continue
            self.spots[key] = twin or replace(spot, kept=False)
            if twin:
                self.stand_ins[key] = twins[key]
            if spot.kept and not self.spots[key].kept:
                self.dropped.add(key)


def _paired(old: dict[int, Outline], new: dict[int, Outline]) -> dict[int, int]:
    pairs = match([Site.of(spot) for spot in old.values()], [Site.of(spot) for spot in new.values()])
    old_keys, new_keys = list(old), list(new)
    return {old_keys[row]: new_keys[column] for row, column in pairs.items()}
