"""The decisions in force, as RANO-BM reads them."""

import datetime as dt
from collections.abc import Iterable, Iterator, Sequence

from bmcad.rano.model import ClinicalState, Knowledge, Steroids, Therapy, Treatment
from bmcad.tracking.decisions import Details, InForce, Kind
from bmcad.tracking.plans import PlanInForce, with_planned
from bmcad.tracking.references import LesionReference
from bmcad.tracking.timeline import Timeline


def knowledge_of(decisions: InForce, timeline: Timeline, plans: Sequence[PlanInForce]) -> Knowledge:
    def numbers(lesions: Iterable[LesionReference]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(filter(None, map(timeline.number_now, lesions))))

    def by_exam(kind: Kind) -> dict[int, Details]:
        return {exam_id: one.details for one in decisions.of(kind) if (exam_id := one.details.exam_id)}

    def treatments() -> Iterator[Treatment]:
        for details in (decision.details for decision in decisions.of(Kind.TREATMENT)):
            assert details.date
            for lesion in numbers(details.lesions) if details.lesions else [None]:
                yield Treatment(
                    Therapy(details.value), details.date, lesion, details.until, details.dose_gy, details.fractions
                )

    drawn = {
        timeline.number_of[key]
        for keys in timeline.outlines.drawn.values()
        for key in keys
        if key in timeline.number_of
    }
    targets = {exam_id: numbers(details.lesions) for exam_id, details in by_exam(Kind.TARGETS).items()}
    return Knowledge(
        confirmed_lesions=frozenset(drawn.union(numbers(decisions.lesions(Kind.CONFIRM)))),
        confirmed_progression=frozenset(by_exam(Kind.PROGRESSION)),
        baselines=frozenset(by_exam(Kind.BASELINE)),
        targets={exam_id: lesions for exam_id, lesions in targets.items() if lesions},
        steroids={exam_id: Steroids(details.value) for exam_id, details in by_exam(Kind.STEROIDS).items()},
        clinical={exam_id: ClinicalState(details.value) for exam_id, details in by_exam(Kind.CLINICAL).items()},
        treatments=with_planned(list(treatments()), plans),
        unplaced_radiotherapy=tuple(plan.date or dt.date.min for plan in plans if plan.doubt),
        metastases=bool(decisions.of(Kind.METASTASES)),
    )


def entered(knowledge: Knowledge, exam_id: int, date: dt.date | None) -> tuple[str, ...]:
    """What people entered that bears on one exam, in words."""
    lines = [
        f"{one.therapy}{f' of lesion {one.lesion}' if one.lesion else ''} on {one.date}"
        for one in knowledge.treatments
        if date and one.date < date and one.plan is None
    ]
    lines += [f"{name} {value.replace('-', ' ')}" for name, value in _states(knowledge, exam_id).items() if value]
    return tuple(lines)


def not_entered(knowledge: Knowledge, exam_id: int) -> tuple[str, ...]:
    return tuple(name for name, value in _states(knowledge, exam_id).items() if value is None)


def _states(knowledge: Knowledge, exam_id: int) -> dict[str, str | None]:
    return {"steroids": knowledge.steroids.get(exam_id), "clinical state": knowledge.clinical.get(exam_id)}
