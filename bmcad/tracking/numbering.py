"""The numbers and Tracking UIDs that a patient's lesions go by."""

import uuid
from collections.abc import Iterable, Sequence

from bmcad.tracking.history import History


class Numbering:
    def __init__(self, history: History) -> None:
        self.history = history
        self.last, self.tracking_uids = history.patient.last_lesion_number, dict(history.tracking_uids)
        self.of_outline = {key: one.lesion_number for key, one in history.outlines.items() if one.lesion_number}
        """The number under which each stored outline is reported."""
        self._settled: set[int] = set()

    def fresh(self, first_outline: int) -> int:
        """The UID is the same each time, so a decision can name a lesion that has not been reported yet."""
        self.last += 1
        random_name = self.history.facts[self.history.outlines[first_outline].exam_id].head_file
        identity = uuid.uuid5(uuid.NAMESPACE_OID, f"{random_name} {first_outline} {self.last}")
        self.tracking_uids[self.last] = f"2.25.{identity.int}"
        return self.last

    def settle(self, keys: Iterable[int], numbers: Sequence[int]) -> None:
        """The outlines are one lesion's, whose number is the first of those it has had. Each is settled only once."""
        for key in set(keys) - self._settled:
            if self.of_outline.get(key) not in numbers:
                self.of_outline[key] = numbers[0]
            self._settled.add(key)
