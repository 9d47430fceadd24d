"""A patient's course: which outlines are one lesion, and the RANO-BM category at each exam."""

from bmcad.pipeline.register import complete_alignments
from bmcad.rano.criteria import Criteria
from bmcad.storage.history import read_history
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.course import Course
from bmcad.tracking.history import Alignment


def track(
    store: Store, transaction: Transaction, criteria: Criteria, patient_id: int
) -> tuple[Course, list[Alignment]]:
    """The course, and the alignments behind it that are not yet stored."""
    history = read_history(transaction, patient_id)
    alignments = complete_alignments(store, transaction, history)
    return Course(history, criteria), alignments
