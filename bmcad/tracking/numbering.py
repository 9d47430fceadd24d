"""The numbers that a patient's lesions go by."""

from collections.abc import Iterable, Sequence

from pydicom.uid import generate_uid

from bmcad.tracking.history import History


class Numbering:
    def __init__(self, history: History) -> None:
        self.last, self.tracking_uids = history.patient.last_lesion_number, dict(history.tracking_uids)
        self.of_row = {key: row.lesion_number for key, row in history.outline_keys.items() if row.lesion_number}
        """The number under which each stored detection is reported."""
        self._settled: set[int] = set()

    def fresh(self) -> int:
        self.last += 1
        self.tracking_uids[self.last] = generate_uid(None)
        return self.last

    def settle(self, rows: Iterable[int], numbers: Sequence[int]) -> None:
        """The rows are one lesion's, whose number is the first of those it has had. A row is settled only once."""
        for row in set(rows) - self._settled:
            if self.of_row.get(row) not in numbers:
                self.of_row[row] = numbers[0]
            self._settled.add(row)
