"""A patient's course: which outlines are one lesion, how each was treated, and the RANO-BM category at each exam."""

from dataclasses import dataclass

from bmcad.imaging.arrays import Device
from bmcad.pipeline.place_plans import place_plans
from bmcad.pipeline.register import complete_alignments
from bmcad.radiotherapy.placed import StoredPlan
from bmcad.rano.criteria import Criteria
from bmcad.storage import alignments, rt_objects
from bmcad.storage.history import read_history
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.course import Course
from bmcad.tracking.history import Alignment


@dataclass(frozen=True)
class Unsaved:
    """The facts behind a course that are not yet stored."""

    alignments: list[Alignment]
    plans: list[StoredPlan]

    def save(self, transaction: Transaction) -> None:
        for alignment in self.alignments:
            alignments.save(transaction, alignment)
        for plan in self.plans:
            rt_objects.save_placement(transaction, plan)


def track(
    store: Store, transaction: Transaction, criteria: Criteria, patient_id: int, device: Device = None
) -> tuple[Course, Unsaved]:
    history = read_history(transaction, patient_id)
    aligned = complete_alignments(store, transaction, history, device)
    placed = place_plans(store, transaction, history.as_decided(drafts=False))
    return Course(history, criteria), Unsaved(aligned, placed)
