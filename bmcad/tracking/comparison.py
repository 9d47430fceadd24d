"""From a timeline of lesions to each exam's findings."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

from bmcad.rano.assess import assess, best_of, not_evaluable
from bmcad.rano.criteria import Criteria
from bmcad.rano.model import Assessment, Category, Presence, TimePoint
from bmcad.tracking.decisions import InForce
from bmcad.tracking.findings import Findings, PlanFinding, SumOfTargets
from bmcad.tracking.history import Exam
from bmcad.tracking.knowledge import entered, knowledge_of, not_entered
from bmcad.tracking.lesion_findings import LesionsOfExam
from bmcad.tracking.notes import notes_on, on_contrast, quality_notes
from bmcad.tracking.observing import Observer
from bmcad.tracking.plans import plans_in_force
from bmcad.tracking.timeline import Timeline
from bmcad.tracking.unenhancing import Unenhancing

UNENHANCING_CONFIDENCE = 0.5
"""At most, for a lesion that has turned bright before contrast."""


class Comparison:
    def __init__(self, timeline: Timeline, decisions: InForce, criteria: Criteria) -> None:
        self.history, self.timeline, self.criteria = timeline.history, timeline, criteria
        self.plans = plans_in_force(decisions, timeline)
        self.knowledge = knowledge_of(decisions, timeline, self.plans)
        self.unenhancing = Unenhancing(timeline, self.knowledge.confirmed_lesions, criteria)
        self.exams = {exam.id: exam for exam in timeline.exams}
        self.time_points = {exam.id: self._time_point(exam) for exam in timeline.exams}
        self.assessments: dict[int, Assessment] = {}
        for exam_id in reversed(self.exams):
            if exam_id not in self.assessments:
                chain = self.history.chain(exam_id)
                assessments = assess([self.time_points[key] for key in chain], self.knowledge, criteria)
                self.assessments |= zip(chain, assessments, strict=True)

    def findings(self, exam: Exam) -> Findings:
        facts, assessment, earlier = self.history.facts[exam.id], self._assessment(exam), self._best_before(exam)
        previous = earlier[-1] if earlier else None
        later_dates = (one.date for one in self.history.analysed if one.date and exam.date and one.date > exam.date)
        next_date, time_points = (
            min(later_dates, default=dt.date.max),
            [self.time_points[key] for key in (*earlier, exam.id)],
        )
        of_exam = LesionsOfExam(
            self.timeline,
            time_points,
            next_date,
            assessment.is_baseline,
            self.unenhancing.left_out[exam.id],
            self.knowledge,
            self.plans,
            self.criteria,
        )
        lesions = map(of_exam.finding, self.timeline.points[exam.id])
        return Findings(
            date=exam.date,
            series=facts.series,
            why_this_series=facts.why_this_series,
            model=facts.model,
            lesions=tuple(
                lesion
                for lesion in lesions
                if lesion.presence is not Presence.ABSENT or lesion.previous or lesion.number in assessment.targets
            ),
            assessment=assessment,
            previous_exam=previous,
            previous_date=self.exams[previous].date if previous else None,
            curve=tuple(self._curve([*earlier, exam.id])),
            plans=tuple(self._plans(exam, next_date)),
            notes=notes_on(exam, self.timeline),
            quality=on_contrast(facts) + quality_notes(self.time_points[exam.id], self.time_points, assessment),
            entered=entered(self.knowledge, exam.id, exam.date),
            not_entered=not_entered(self.knowledge, exam.id),
            metastases_established=self.knowledge.metastases or self.criteria.only_metastases,
            may_have_earlier_exams=exam.lacks_priors or bool(self.history.earlier_lookalikes(exam)),
        )

    def _best_before(self, exam: Exam) -> list[int]:
        """The exam that stands for each earlier date."""
        by_date: dict[dt.date | None, list[int]] = {}
        for earlier in self.history.before_that_day(exam):
            by_date.setdefault(earlier.date, []).append(earlier.id)
        return [best_of([self.time_points[key] for key in keys], self.knowledge).key for keys in by_date.values()]

    def _assessment(self, exam: Exam) -> Assessment:
        if exam.date is None:
            return Assessment()
        if not self.history.links[exam.id] and (priors := self.history.priors(exam)):
            failed = self.history.alignments.get((exam.id, priors[0].id))
            reason = f"Not compared: this exam could not be aligned with that of {priors[0].date}."
            if failed and failed.is_mirrored:
                return Assessment(not_evaluable(f"{reason} Left and right appear to be swapped in one of them."))
            return Assessment(not_evaluable(f"{reason} Check that both show the same patient."))
        return self.assessments[exam.id]

    def _time_point(self, exam: Exam) -> TimePoint:
        observed = Observer(self.timeline, exam).time_point()
        left_out, doubted = self.unenhancing.left_out[exam.id], self.unenhancing.doubted[exam.id]
        observations = {
            number: replace(one, confidence=min(one.confidence, UNENHANCING_CONFIDENCE)) if number in doubted else one
            for number, one in observed.observations.items()
            if number not in left_out
        }
        return replace(observed, observations=observations)

    def _plans(self, exam: Exam, next_date: dt.date) -> Iterator[PlanFinding]:
        for plan in self.plans:
            if plan.status.counts and (plan.date or dt.date.min) < next_date:
                yield PlanFinding(
                    number=plan.stored.number,
                    label=plan.stored.plan.label,
                    status=plan.status,
                    date=plan.date,
                    fractions=plan.fractions,
                    fractions_recorded=len({one for record in plan.stored.records for one in record.fractions}),
                    lesions=tuple(sorted(filter(None, plan.doses_gy))),
                    is_of_the_whole_brain=None in plan.doses_gy,
                    isocentres_lps_mm=tuple(plan.isocentres_in(self.history, exam.id)),
                    aligned_by=plan.placement.method,
                    problem=plan.doubt,
                )

    def _curve(self, exam_ids: list[int]) -> Iterator[SumOfTargets]:
        """An exam whose targets could not be judged has no point on it. A later baseline has one for each set."""
        baseline_date = None
        for exam_id in exam_ids:
            then, date = self.assessments[exam_id], self.time_points[exam_id].date
            if then.diameters and then.baseline_date:
                if then.baseline_date != baseline_date:
                    baseline_date = then.baseline_date
                    yield SumOfTargets(baseline_date, then.diameters.baseline, baseline_date)
                if date != baseline_date and then.response and then.response.target_category not in (None, Category.NE):
                    yield SumOfTargets(date, then.diameters.current, baseline_date)
