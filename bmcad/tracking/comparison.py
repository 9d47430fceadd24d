"""From a timeline of lesions to each exam's findings."""

import datetime as dt

from bmcad.imaging.volume import point
from bmcad.rano.assess import assess, best_of, not_evaluable
from bmcad.rano.criteria import Criteria
from bmcad.rano.model import Assessment, Category, Presence
from bmcad.tracking.decisions import InForce
from bmcad.tracking.findings import Findings, LesionFinding
from bmcad.tracking.history import Exam
from bmcad.tracking.knowledge import entered, knowledge_of
from bmcad.tracking.notes import notes_on, quality_notes
from bmcad.tracking.observing import Observer, largest_of, size_of
from bmcad.tracking.timeline import Timeline


class Comparison:
    def __init__(self, timeline: Timeline, decisions: InForce, criteria: Criteria) -> None:
        self.history, self.timeline, self.criteria = timeline.history, timeline, criteria
        self.knowledge = knowledge_of(decisions, timeline)
        self.exams = {exam.id: exam for exam in timeline.exams}
        self.time_points = {exam.id: Observer(timeline, exam).time_point() for exam in timeline.exams}
        self.assessments: dict[int, Assessment] = {}
        for exam_id in reversed(self.exams):
            if exam_id not in self.assessments:
                chain = self.history.chain(exam_id)
                assessments = assess([self.time_points[key] for key in chain], self.knowledge, criteria)
                self.assessments |= zip(chain, assessments, strict=True)

    def findings(self, exam: Exam) -> Findings:
        facts, assessment, earlier = self.history.facts[exam.id], self._assessment(exam), self._best_before(exam)
        previous = earlier[-1] if earlier else None
        lesions = (self._lesion(exam.id, previous, number) for number in self.timeline.points[exam.id])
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
            curve=self._curve([*earlier, exam.id], assessment),
            notes=notes_on(exam, self.timeline),
            quality=quality_notes(self.time_points[exam.id], self.time_points, assessment),
            entered=entered(self.knowledge, exam.id, exam.date),
            metastases_established=self.knowledge.metastases or self.criteria.only_metastases,
            may_have_earlier_exams=bool(self.history.earlier_lookalikes(exam)),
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

    def _lesion(self, exam_id: int, previous: int | None, number: int) -> LesionFinding:
        track, observation = self.timeline.points[exam_id][number], self.time_points[exam_id].of(number)
        before = self.timeline.points[previous].get(number) if previous else None
        keys_before = before.outline_keys if before else ()
        largest = largest_of(self.timeline, track.outline_keys)
        return LesionFinding(
            number=number,
            tracking_uid=self.timeline.numbering.tracking_uids[number],
            presence=track.presence,
            size=observation.size,
            site_lps_mm=largest.centroid_lps_mm if largest else point(track.place.centre, 1),
            outline=largest,
            outline_keys=track.outline_keys,
            previous=size_of(self.timeline, keys_before) if keys_before else observation.in_retrospect,
            previous_outline_keys=tuple(map(self.timeline.outlines.stored_key, keys_before)),
            merged_into=track.merged_into,
            retired=self.timeline.retired[number],
            outlined_by_reader=any(self.history.outlines[key].by_reader for key in track.outline_keys),
        )

    def _curve(self, exam_ids: list[int], assessment: Assessment) -> tuple[tuple[dt.date, float], ...]:
        """An exam whose targets could not be judged has no point on it."""
        curve = []
        for exam_id in exam_ids:
            then = self.assessments[exam_id]
            is_judged = then.response is None or then.response.target_category not in (None, Category.NE)
            if then.diameters and (is_judged or then.is_baseline) and then.baseline_date == assessment.baseline_date:
                curve.append((self.time_points[exam_id].date, then.diameters.current))
        if assessment.diameters and assessment.baseline_date and (not curve or curve[0][0] != assessment.baseline_date):
            curve.insert(0, (assessment.baseline_date, assessment.diameters.baseline))
        return tuple(curve)
