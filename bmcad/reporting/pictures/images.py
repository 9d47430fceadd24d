"""The pixels behind a report."""

from collections.abc import Mapping
from dataclasses import dataclass

from bmcad.imaging.measure import label_map
from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.storage import outlines
from bmcad.storage.heads import Head, load_head
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.course import Course
from bmcad.tracking.findings import Findings


@dataclass(frozen=True, eq=False)
class Images:
    head: Head
    level_sets: Mapping[int, Volume]
    """By outline, for this exam and the prior."""
    prior: Head | None = None
    to_prior: Array | None = None

    @classmethod
    def load(cls, store: Store, transaction: Transaction, course: Course, exam_id: int) -> Images:
        findings = course.findings[exam_id]
        previous = findings.previous_exam
        keys = [key for lesion in findings.lesions for key in (*lesion.outline_keys, *lesion.previous_outline_keys)]
        return cls(
            head=load_head(store, course.exams[exam_id]),
            level_sets=outlines.level_sets(transaction, keys),
            prior=load_head(store, course.exams[previous]) if previous else None,
            to_prior=course.history.to_earlier(exam_id, previous) if previous else None,
        )

    def label_map(self, findings: Findings, grid: Grid) -> Array:
        """Label i + 1 for `findings.shown[i]`."""
        return label_map([[self.level_sets[key] for key in lesion.outline_keys] for lesion in findings.shown], grid)
