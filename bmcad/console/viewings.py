"""Looking at a patient is audited: each page, and the pictures that no recent event covers."""

import threading
import time

from flask import g, session

from bmcad.console.arguments import analysed_exam
from bmcad.storage import audit
from bmcad.tracking.history import Exam

COVERED_SECONDS = 15 * 60
"""For this long an event also stands for that login's pictures of the patient, so that scrolling writes nothing."""


class Viewings:
    """When each login last had an event for each patient."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._noted_at: dict[tuple[str, int], float] = {}

    def note(self, patient_id: int, what: str) -> None:
        with self._lock:
            audit.note(g.store, g.user.name, audit.Action.VIEW, what, patient_id)
            recent = {key: moment for key, moment in self._noted_at.items() if _is_recent(moment)}
            self._noted_at = recent | {(session["login"], patient_id): time.monotonic()}

    def note_unless_covered(self, patient_id: int, what: str) -> None:
        """One that is covered waits for no lock. Planes that are fetched together make one event."""
        if not self._is_covered(patient_id):
            with self._lock:
                if not self._is_covered(patient_id):
                    self.note(patient_id, what)

    def _is_covered(self, patient_id: int) -> bool:
        moment = self._noted_at.get((session["login"], patient_id))
        return moment is not None and _is_recent(moment)


def viewed_exam(exam_id: int) -> Exam:
    """For a route that shows an exam, and may be fetched without its page."""
    exam = analysed_exam(exam_id)
    g.viewings.note_unless_covered(exam.patient_id, f"exam {exam_id}")
    return exam


def _is_recent(moment: float) -> bool:
    return time.monotonic() - moment < COVERED_SECONDS
