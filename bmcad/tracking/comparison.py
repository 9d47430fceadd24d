"""From a timeline of lesions to each exam's findings."""

import datetime as dt
from collections.abc import Iterable

from bmcad.imaging.volume import point
from bmcad.rano.assess import assess, not_evaluable
from bmcad.rano.criteria import Criteria
from bmcad.rano.model import Assessment, Observation, Presence, Size, TimePoint
from bmcad.tracking.decisions import InForce
from bmcad.tracking.findings import Findings, LesionFinding
from bmcad.tracking.history import Exam
from bmcad.tracking.knowledge import entered, knowledge_of
from bmcad.tracking.notes import notes_on
from bmcad.tracking.outline import Outline
from bmcad.tracking.timeline import Timeline
from bmcad.tracking.tracks import TrackPoint

CONTRAST_RATIO_WITH_A_CANDIDATE = 0.4
CONTRAST_RATIO_ALONE = 0.7
"""How much of a lesion's contrast the previous exam must hold for the lesion to have been there."""


class Comparison:
    def __init__(self, timeline: Timeline, decisions: InForce, criteria: Criteria) -> None:
        self.history, self.timeline, self.criteria = timeline.history, timeline, criteria
        self.outlines = timeline.outlines.by_key
        self.knowledge = knowledge_of(decisions, timeline)
        self.exams = {exam.id: exam for exam in timeline.exams}
        self.time_points = {exam_id: self._time_point(exam) for exam_id, exam in self.exams.items()}
        self.assessments: dict[int, Assessment] = {}
        for exam_id in reversed(self.exams):
            if exam_id not in self.assessments:
                chain = self.history.chain(exam_id)
                assessments = assess([self.time_points[key] for key in chain], self.knowledge, criteria)
                self.assessments |= zip(chain, assessments, strict=True)

    def findings(self, exam: Exam) -> Findings:
        facts, link, assessment = self.history.facts[exam.id], self.history.links[exam.id], self._assessment(exam)
        lesions = (self._lesion(exam.id, number) for number in self.timeline.points[exam.id])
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
            previous_date=self.exams[link.prior_id].date if link else None,
            curve=self._curve(exam, assessment),
            notes=notes_on(exam, self.timeline),
            entered=entered(self.knowledge, exam.id, exam.date),
            metastases_established=self.knowledge.metastases or self.criteria.only_metastases,
        )

    def _assessment(self, exam: Exam) -> Assessment:
        if exam.date is None:
            return Assessment()
        if not self.history.links[exam.id] and (priors := self.history.priors(exam)):
            reason = f"Not compared: this exam could not be aligned with that of {priors[0].date}."
            return Assessment(not_evaluable(f"{reason} Check that both show the same patient."))
        return self.assessments[exam.id]

    def _time_point(self, exam: Exam) -> TimePoint:
        facts, points = self.history.facts[exam.id], self.timeline.points[exam.id]
        observations = {number: self._observation(exam.id, one) for number, one in points.items()}
        return TimePoint(exam.id, exam.date or dt.date.max, facts.slice_mm, observations, facts.partial)

    def _observation(self, exam_id: int, track: TrackPoint) -> Observation:
        largest = self._largest(track.outline_keys)
        return Observation(
            presence=track.presence,
            size=self._size(track.outline_keys),
            confidence=max((self.outlines[key].confidence for key in track.outline_keys), default=1),
            merged_into=track.merged_into,
            in_retrospect=self._in_retrospect(exam_id, track),
            was_hidden=track.was_hidden,
            surface=largest.surface if largest else None,
        )

    def _in_retrospect(self, exam_id: int, track: TrackPoint) -> Size | None:
        """At a lesion's first observation, its size in the previous exam if a second look finds it there.

        That takes a weak candidate and some of its contrast, or most of its contrast alone.
        """
        link = self.history.links[exam_id]
        if link is None or not track.is_first:
            return None
        key, weak = track.outline_keys[0], self.outlines.get(track.weak_before or 0)
        ratio = link.contrast_ratios.get(self.timeline.outlines.stored_key(key))
        if ratio is None:
            return weak.size if weak else None
        if ratio < (CONTRAST_RATIO_WITH_A_CANDIDATE if weak else CONTRAST_RATIO_ALONE):
            return None
        now, scale = self.outlines[key].size, ratio ** (1 / 3)
        estimate = Size(
            round(now.long_axis_mm * scale, 1), round(now.short_axis_mm * scale, 1), round(now.volume_mm3 * ratio)
        )
        return weak.size if weak and weak.size.long_axis_mm > estimate.long_axis_mm else estimate

    def _lesion(self, exam_id: int, number: int) -> LesionFinding:
        track, observation = self.timeline.points[exam_id][number], self.time_points[exam_id].of(number)
        link = self.history.links[exam_id]
        before = self.timeline.points[link.prior_id].get(number) if link else None
        keys_before = before.outline_keys if before else ()
        largest = self._largest(track.outline_keys)
        return LesionFinding(
            number=number,
            tracking_uid=self.timeline.numbering.tracking_uids[number],
            presence=track.presence,
            size=observation.size,
            site_lps_mm=largest.centroid_lps_mm if largest else point(track.place.centre, 1),
            outline=largest,
            outline_keys=track.outline_keys,
            previous=self._size(keys_before) if keys_before else observation.in_retrospect,
            previous_outline_keys=tuple(map(self.timeline.outlines.stored_key, keys_before)),
            merged_into=track.merged_into,
            retired=self.timeline.retired[number],
            outlined_by_reader=any(self.history.outlines[key].by_reader for key in track.outline_keys),
        )

    def _curve(self, exam: Exam, assessment: Assessment) -> tuple[tuple[dt.date, float], ...]:
        curve = []
        for exam_id in self.history.chain(exam.id):
            then, time_point = self.assessments[exam_id], self.time_points[exam_id]
            complete = all(time_point.of(number).presence is not Presence.NOT_IMAGED for number in then.targets)
            if then.diameters and complete and then.baseline_date == assessment.baseline_date:
                curve.append((time_point.date, then.diameters.current))
        if assessment.diameters and assessment.baseline_date and (not curve or curve[0][0] != assessment.baseline_date):
            curve.insert(0, (assessment.baseline_date, assessment.diameters.baseline))
        return tuple(curve)

    def _size(self, keys: Iterable[int]) -> Size:
        return sum((self.outlines[key].size for key in keys), Size())

    def _largest(self, keys: Iterable[int]) -> Outline | None:
        return max((self.outlines[key] for key in keys), key=lambda outline: outline.size.volume_mm3, default=None)
