"""A reader's own outlines, as a decision in the draft."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.imaging.measure import overlap
from bmcad.imaging.volume import Volume
from bmcad.pipeline.annotate import Annotator
from bmcad.pipeline.measure import Measurer
from bmcad.pipeline.register import complete_second_looks
from bmcad.storage import alignments, decisions, exams, outlines
from bmcad.storage.history import read_history
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Details, Kind, Proposal
from bmcad.tracking.history import Exam, StoredOutline
from bmcad.tracking.outline import Axis
from bmcad.tracking.references import Seen


class Drawn(NamedTuple):
    level_set: Volume
    axes: tuple[Axis, Axis] | None = None
    """None leaves them to be measured."""


class Outlining:
    """One exam's outlines as the draft leaves them."""

    def __init__(self, store: Store, transaction: Transaction, config: Config, exam: Exam) -> None:
        self.store, self.transaction = store, transaction
        course = Course(read_history(transaction, exam.patient_id), config.response, drafts=True)
        if exam.id not in course.exams:
            raise BmcadError("that exam has been taken out of the patient's course")
        self.exam, self.history = course.exams[exam.id], course.history
        self.outlines, self.number_of = course.outlines(exam.id), course.timeline(exam.id).number_of
        self.shown = {key for lesion in course.findings[exam.id].shown for key in lesion.outline_keys}
        self.lesions = outlines.level_sets(transaction, (key for key in self.outlines if key in self.number_of))
        """The level sets of the lesions that are shown, and of those that were rejected."""

    def touched_by(self, level_set: Volume) -> list[int]:
        return [key for key, other in self.lesions.items() if overlap(level_set, other)]

    def rejected_under(self, level_set: Volume, replaced: Collection[int] = ()) -> list[int]:
        """The rejected or faint outlines that give way to a new one. It may not run into another lesion."""
        touched = [key for key in self.touched_by(level_set) if key not in replaced]
        for key in touched:
            if key in self.shown and self.outlines[key].kept:
                raise BmcadError(f"that spot is already outlined, as lesion {self.number_of[key]}")
        return touched

    def propose(
        self,
        summary: str,
        author: str,
        drawn: Sequence[Drawn],
        removed: Collection[int],
        correction_id: int | None = None,
    ) -> int:
        """Returns the decision's number. An outline that is drawn in place of another takes over its lesion's."""
        exam, transaction = self.exam, self.transaction
        details = Details(
            exam_id=exam.id,
            removed=tuple(Seen.of(exam.id, self.outlines[key]) for key in removed),
            left=tuple(Seen.of(exam.id, self.outlines[key]) for key in self.lesions if key not in removed),
            correction_id=correction_id,
        )
        decision_id = decisions.add(transaction, exam.patient_id, Proposal(Kind.OUTLINE, summary, details), author)
        facts = self.history.facts[exam.id]
        annotator = Annotator(self.store, exam.study_uid, facts)
        measurer = Measurer(exams.source(transaction, exam.id), annotator.head.brain, facts.midline, annotator)
        for level_set, axes in drawn:
            outline = measurer.measure(level_set).outline
            numbers = (self.history.outlines[key].lesion_number for key in self.touched_by(level_set) if key in removed)
            stored = StoredOutline(
                exam_id=exam.id,
                outline=outline.with_axes(axes) if axes else outline,
                by_reader=True,
                decision_id=decision_id,
                lesion_number=min(filter(None, numbers), default=None),
            )
            outlines.add(transaction, stored, level_set)
        history = read_history(transaction, exam.patient_id).as_decided(drafts=True)
        for alignment in complete_second_looks(self.store, transaction, history):
            alignments.save(transaction, alignment)
        return decision_id
