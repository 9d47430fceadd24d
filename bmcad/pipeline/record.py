"""File an exam under its patient, with what the analysis found."""

from dataclasses import dataclass, replace

import numpy as np

from bmcad.dicom.header import Study
from bmcad.dicom.source import Source
from bmcad.errors import BmcadError, NotBrainError, UnsuitableError
from bmcad.imaging.volume import Array, Volume, apply
from bmcad.pipeline.annotate import Annotator
from bmcad.pipeline.measure import Measured, Measurer
from bmcad.storage import alignments, decisions, exams, outlines
from bmcad.storage.states import ExamStatus
from bmcad.storage.store import Transaction
from bmcad.tracking.exam_facts import ExamFacts
from bmcad.tracking.history import Exam, StoredOutline
from bmcad.tracking.matching import paired
from bmcad.tracking.outline import axes_from
from bmcad.tracking.references import Seen


@dataclass(frozen=True, eq=False)
class Analysis:
    source: Source
    facts: ExamFacts
    brain: Volume
    outlines: list[Measured]
    from_earlier: Array | None = None
    """Where the study was analysed before on another series: from that one's patient coordinates to this one's."""
    annotator: Annotator | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """With neither an analysis nor a problem, the study's stored analysis still stands."""

    study: Study
    analysis: Analysis | None = None
    problem: BmcadError | None = None
    annotator: Annotator | None = None
    """Where the stored analysis stands and the study's other series have changed: with the facts as they are now."""
    voids_analysis: bool = False
    """The images behind the stored analysis were rejected."""


def record(transaction: Transaction, outcome: Outcome, announce: bool) -> Exam:
    """No problem undoes an earlier analysis, unless it lies with the series behind that one."""
    exam, problem = exams.file(transaction, outcome.study), outcome.problem
    if outcome.analysis:
        _replace_analysis(transaction, exam.id, outcome.analysis)
    elif outcome.voids_analysis:
        exams.void_analysis(transaction, exam.id)
        exams.set_not_analysed(transaction, exam.id, ExamStatus.SKIPPED, str(problem), announce=True)
    elif exam.facts and outcome.annotator:
        exams.set_facts(
            transaction, exam.id, replace(exam.facts, aligned_series=outcome.annotator.facts.aligned_series)
        )
        outcome.annotator.bring_up_to_date(transaction, exam.id)
    elif problem and not exam.facts:
        status = ExamStatus.SKIPPED if isinstance(problem, UnsuitableError) else ExamStatus.FAILED
        is_of_a_brain = not isinstance(problem, NotBrainError)
        exams.set_not_analysed(transaction, exam.id, status, str(problem), announce and is_of_a_brain)
    return exams.get(transaction, exam.id) or exam


def _replace_analysis(transaction: Transaction, exam_id: int, analysis: Analysis) -> None:
    """The model's outlines are replaced. Their lesion numbers, readers' outlines and decisions all stay."""
    before = outlines.of_exams(transaction, [exam_id])
    from_earlier = np.eye(4) if analysis.from_earlier is None else analysis.from_earlier
    numbers = _inherited_numbers(before, analysis, from_earlier)
    outlines.remove_those_by_models(transaction, exam_id)
    for index, one in enumerate(analysis.outlines):
        outlines.add(transaction, StoredOutline(exam_id, one.outline, lesion_number=numbers.get(index)), one.level_set)
    if drawn := outlines.level_sets(transaction, (key for key, stored in before.items() if stored.by_reader)):
        measurer = Measurer(analysis.source, analysis.brain, analysis.facts.midline, analysis.annotator)
        for key, level_set in drawn.items():
            moved = measurer.measure(level_set.moved(from_earlier))
            outline, as_drawn = moved.outline, before[key].outline
            if as_drawn.axes_by_reader:
                outline = outline.with_axes(axes_from(apply(from_earlier, as_drawn.axes)))
            outlines.redraw(transaction, key, outline, moved.level_set)
    if analysis.from_earlier is not None:
        decisions.move_places(transaction, exam_id, lambda seen: seen.moved(from_earlier))
    alignments.forget(transaction, exam_id)
    exams.set_analysed(transaction, exam_id, analysis.source, analysis.facts)


def _inherited_numbers(
    before: dict[int, StoredOutline], analysis: Analysis, from_earlier: Array
) -> dict[int, int | None]:
    """For each new outline that lies where a reported one did, that one's lesion number."""
    reported = {
        key: Seen.of(stored.exam_id, stored.outline).moved(from_earlier)
        for key, stored in before.items()
        if stored.lesion_number and not stored.by_reader
    }
    numbers: dict[int, int | None] = {}
    # A lesion goes to a weak candidate only if no kept one takes it; the exam's own report comes before a later model.
    for is_remeasured, kept in ((False, True), (True, True), (False, False), (True, False)):
        free = {
            index: one.outline
            for index, one in enumerate(analysis.outlines)
            if one.outline.kept == kept and index not in numbers
        }
        offered = {
            key: seen
            for key, seen in reported.items()
            if bool(before[key].remeasured_by) == is_remeasured and before[key].lesion_number not in numbers.values()
        }
        numbers |= {index: before[key].lesion_number for index, key in paired(free, offered).items()}
    return numbers
