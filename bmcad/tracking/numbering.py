"""The numbers and Tracking UIDs that a patient's lesions go by."""

from collections.abc import Iterable, Sequence

from bmcad.tracking.history import History
from bmcad.uids import derived_uid


class Numbering:
    def __init__(self, history: History) -> None:
        self.history = history
        self.last, self.tracking_uids = history.patient.last_lesion_number, dict(history.tracking_uids)
        self.of_outline = {key: one.lesion_number for key, one in history.outlines.items() if one.lesion_number}
        """The number under which each stored outline is reported."""
        self._settled: set[int] = set()

    def fresh(self, first_outline: int) -> int:
        """The UID is the same each time, so a decision can name a lesion before any report does, and two runs agree."""
        self.last += 1
        stored = self.history.outlines[first_outline]
        study_uid = next(exam.study_uid for exam in self.history.exams if exam.id == stored.exam_id)
        self.tracking_uids[self.last] = derived_uid(study_uid, f"{stored.outline.centroid_lps_mm} {self.last}")
        return self.last

    def settle(self, keys: Iterable[int], numbers: Sequence[int]) -> None:
        """The outlines are one lesion's, whose number is the first of those it has had. Each is settled only once."""
        for key in set(keys) - self._settled:
            if self.of_outline.get(key) not in numbers:
                self.of_outline[key] = numbers[0]
            self._settled.add(key)
