"""What a reader should know about how an exam was compared."""

from collections.abc import Iterator, Mapping

from bmcad.rano.model import Assessment, Cause, TimePoint, naming
from bmcad.tracking.exam_facts import ExamFacts
from bmcad.tracking.history import Exam
from bmcad.tracking.timeline import Timeline


def notes_on(exam: Exam, timeline: Timeline) -> tuple[str, ...]:
    remarks = timeline.history.facts[exam.id].remarks
    return (*remarks, *_on_exams(exam, timeline), *_on_models(exam, timeline), *_on_rejections(exam, timeline))


def on_contrast(facts: ExamFacts) -> tuple[str, ...]:
    problem = facts.contrast_problem
    return (f"These images may not show which lesions enhance: {problem}.",) if problem else ()


def quality_notes(
    time_point: TimePoint, time_points: Mapping[int, TimePoint], assessment: Assessment
) -> tuple[str, ...]:
    """What limits this exam, or an earlier one that it is judged against."""
    notes = ["Part of the brain lies outside these images."] if time_point.partial else []
    limits = [(limit, "") for limit in time_point.limits]
    stated = {Cause.OUTLINE, *(limit.cause for limit in time_point.limits)}
    for lesion, observation in time_point.observations.items():
        limits += [(one, f" at lesion {lesion}") for one in observation.limits if one.cause not in stated]
    for limit, where in limits:
        poorer, better = time_points[limit.poorer], time_points[limit.better]
        steps = f" ({poorer.slice_mm:.1f} against {better.slice_mm:.1f} mm)" if limit.cause is Cause.SLICES else ""
        if poorer is time_point:
            notes.append(f"Compared with the exam of {better.date}, this one has {limit.cause}{steps}{where}.")
        elif not assessment.is_baseline:
            notes.append(f"Compared with this exam, that of {poorer.date} has {limit.cause}{steps}{where}.")
    return tuple(dict.fromkeys(notes))


def _on_exams(exam: Exam, timeline: Timeline) -> Iterator[str]:
    history = timeline.history
    chain = history.chain(exam.id)
    left_out = [one for one in timeline.exams[: timeline.exams.index(exam)] if one.id not in chain]
    if exam.date is None:
        yield "Not compared: the study has no date."
    if history.patient.has_placeholder_id:
        yield "Not compared: the patient ID is empty or a placeholder."
    if exam.date and sum(one.date == exam.date for one in timeline.exams if one.id in chain) > 1:
        yield "Another exam has the same date. Each is judged alone, and later exams are compared with the best."
    if left_out and len(chain) > 1:
        yield f"Left out, because they could not be aligned: the exams of {_dates(left_out)}."
    for difference in dict.fromkeys(one.difference for one in history.earlier_lookalikes(exam)):
        yield (
            f"There may be earlier exams: another record is like this patient's, but {difference}. "
            "They are not compared unless a person joins the two."
        )
    if exam.id in timeline.outlines.refuted:
        yield "A doubtful spot is left out, because the second post-contrast series does not show it."
    if exam.lacks_priors:
        yield "The archive did not supply all earlier exams, so some may be missing."


def _on_models(exam: Exam, timeline: Timeline) -> Iterator[str]:
    history = timeline.history
    chain, model = history.chain(exam.id), history.facts[exam.id].model
    by_others = [one for one in timeline.exams if one.id in chain and history.facts[one.id].model != model]
    not_again = [one for one in by_others if model not in history.facts[one.id].remeasured_by]
    dropped = (history.outlines[key] for key in timeline.outlines.dropped)
    lost = {one.lesion_number for one in dropped if one.exam_id in chain and one.lesion_number}
    if len(not_again) < len(by_others):
        yield (
            "Earlier exams that another model outlined were measured again with this one, "
            "so their sizes here may differ from their reports."
        )
    if lost := lost - set(timeline.points[exam.id]):
        yield f"Left out, because this model finds no lesion there: earlier {naming(lost)}."
    if not_again:
        yield f"Another model outlined the exams of {_dates(not_again)}, which alone may change sizes and counts."


def _on_rejections(exam: Exam, timeline: Timeline) -> Iterator[str]:
    broken_off = {key for _, key in timeline.separations.barred}
    points = timeline.points[exam.id].items()
    if larger := [number for number, point in points if point.is_first and point.outline_keys[0] in broken_off]:
        yield f"A reader rejected a smaller spot at the place of {naming(larger)}."


def _dates(exams: list[Exam]) -> str:
    return ", ".join(str(exam.date) for exam in exams)
