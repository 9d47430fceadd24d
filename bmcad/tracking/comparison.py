"""From a timeline of lesions to each exam's findings."""

import datetime as dt

from bmcad.dicom.header import PLACEHOLDER_ID
from bmcad.rano.assess import assess, not_evaluable
from bmcad.rano.criteria import Criteria
from bmcad.rano.model import Assessment, Presence, Observation, Size, TimePoint, naming
from bmcad.storage.tables import Exam, Priors
from bmcad.tracking.decisions import Decided, entered
from bmcad.tracking.findings import Findings, LesionFinding
from bmcad.tracking.timeline import Timeline
from bmcad.tracking.tracks import Trace

SHARE_WITH_WEAK_SPOT = 0.4
SHARE_ALONE = 0.7


class Comparison:
    def __init__(self, timeline: Timeline, decided: Decided, criteria: Criteria) -> None:
        self.history, self.timeline, self.criteria = timeline.history, timeline, criteria
        self.knowledge = decided.knowledge(timeline.number_of)
        self.exams = {exam.id: exam for exam in timeline.exams}
        self.time_points = {exam_id: self._time_point(exam) for exam_id, exam in self.exams.items()}
        self.assessments: dict[int, Assessment] = {}
        for exam_id in reversed(self.exams):
            if exam_id not in self.assessments:
                chain = self.history.chain(exam_id)
                self.assessments |= zip(
                    chain, assess([self.time_points[key] for key in chain], self.knowledge, criteria), strict=True
                )

    def _in_retrospect(self, exam_id: int, trace: Trace) -> Size | None:
        """At a lesion's first sighting, its size in the previous exam if a second look finds it there.

        That takes a weak spot and some of its contrast, or most of its contrast alone.
        """
        link = self.history.links[exam_id]
        if link is None or not trace.is_first:
            return None
        key, weak = trace.outline_keys[0], self.timeline.spots.get(trace.weak_before or 0)
        share = link.shares.get(str(self.timeline.outlines.row(key)), 1 if weak else 0)
        if share < (SHARE_WITH_WEAK_SPOT if weak else SHARE_ALONE):
            return None
        now, scale = self.timeline.spots[key].size, share ** (1 / 3)
        estimate = Size(
            round(now.long_axis_mm * scale, 1), round(now.short_axis_mm * scale, 1), round(now.volume_mm3 * share)
        )
        return max(estimate, weak.size if weak else estimate, key=lambda size: size.long_axis_mm)

    def _observation(self, exam_id: int, trace: Trace) -> Observation:
        spots = [self.timeline.spots[key] for key in trace.outline_keys]
        return Observation(
            presence=trace.presence,
            size=sum((spot.size for spot in spots), Size()),
            confidence=max((spot.confidence for spot in spots), default=1),
            merged_into=trace.merged_into,
            in_retrospect=self._in_retrospect(exam_id, trace),
            was_hidden=trace.was_hidden,
            surface=max(spots, key=lambda spot: spot.size.volume_mm3).surface if spots else None,
        )

    def _time_point(self, exam: Exam) -> TimePoint:
        facts = self.history.facts[exam.id]
        observations = {
            number: self._observation(exam.id, trace) for number, trace in self.timeline.traces[exam.id].items()
        }
        return TimePoint(exam.id, exam.date or dt.date.max, facts.slice_mm, observations, facts.partial)

    def _lesion(self, exam_id: int, number: int, prior_id: int | None) -> LesionFinding:
        trace, observation = self.timeline.traces[exam_id][number], self.time_points[exam_id].of(number)
        before = self.timeline.traces[prior_id].get(number) if prior_id else None
        earlier = before.outline_keys if before else ()
        spots = [self.timeline.spots[key] for key in trace.outline_keys]
        largest = max(spots, key=lambda spot: spot.size.volume_mm3, default=None)
        x, y, z = trace.site.centre.round(1).tolist()
        return LesionFinding(
            number=number,
            tracking_uid=self.timeline.numbering.tracking_uids[number],
            presence=trace.presence,
            size=observation.size,
            site_lps_mm=largest.centroid_lps_mm if largest else (x, y, z),
            spot=largest,
            outline_keys=trace.outline_keys,
            previous=sum((self.timeline.spots[key].size for key in earlier), Size())
            if earlier
            else observation.in_retrospect,
            previous_outline_keys=tuple(map(self.timeline.outlines.row, earlier)),
            merged_into=trace.merged_into,
            retired=self.timeline.retired[number],
            outlined_by_reader=any(self.history.outline_keys[key].by_reader for key in trace.outline_keys),
        )

    def findings(self, exam: Exam) -> Findings:
        facts, chain, assessment = self.history.facts[exam.id], self.history.chain(exam.id), self.assessments[exam.id]
        prior_id = chain[-2] if len(chain) > 1 else None
        lesions = [self._lesion(exam.id, number, prior_id) for number in self.timeline.traces[exam.id]]
        if exam.date is None:
            assessment = Assessment()
        elif prior_id is None and (priors := self.history.priors(exam)):
            reason = (
                f"Not compared: this exam could not be aligned with that of {priors[0].date}. "
                "Check that both show the same patient."
            )
            assessment = Assessment(not_evaluable(reason))
        since = [self.assessments[key] for key in chain]
        curve = [
            (self.time_points[key].date, one.diameters.current)
            for key, one in zip(chain, since, strict=True)
            if one.diameters
            and one.baseline_date == assessment.baseline_date
            and not _has_unseen_target(one, self.time_points[key])
        ]
        if assessment.diameters and assessment.baseline_date and (not curve or curve[0][0] != assessment.baseline_date):
            curve.insert(0, (assessment.baseline_date, assessment.diameters.baseline))
        return Findings(
            date=exam.date,
            series=facts.series,
            why_this_series=facts.why_this_series,
            model=facts.model,
            lesions=tuple(
                one
                for one in lesions
                if one.presence is not Presence.ABSENT or one.previous or one.number in assessment.targets
            ),
            assessment=assessment,
            previous_date=self.exams[prior_id].date if prior_id else None,
            curve=tuple(curve),
            notes=tuple(self._notes(exam, chain)),
            entered=tuple(entered(self.knowledge, exam.id, exam.date)),
            metastases_established=self.knowledge.metastases or self.criteria.only_metastases,
        )

    def _notes(self, exam: Exam, chain: list[int]) -> list[str]:
        earlier = list(self.exams)[: list(self.exams).index(exam.id)]
        left_out = ", ".join(str(self.exams[key].date) for key in earlier if key not in chain)
        notes = {
            "Not compared: the study has no date.": exam.date is None,
            "Not compared: the patient ID is empty or a placeholder.": PLACEHOLDER_ID.fullmatch(
                self.history.patient.external_id
            ),
            "Part of the brain lies outside these images.": self.history.facts[exam.id].partial,
            f"Left out, because they could not be aligned: the exams of {left_out}.": left_out and len(chain) > 1,
            "The archive did not supply all earlier exams, so some may be missing.": exam.priors == Priors.UNAVAILABLE,
        }
        return [note for note, holds in notes.items() if holds] + self._notes_on_models(exam, chain)

    def _notes_on_models(self, exam: Exam, chain: list[int]) -> list[str]:
        facts, model = self.history.facts, self.history.facts[exam.id].model
        others = [key for key in chain if facts[key].model != model]
        again = [key for key in others if model in facts[key].remeasured_by]
        rows = (self.history.outline_keys[key] for key in self.timeline.outlines.dropped)
        dropped = {row.lesion_number for row in rows if row.exam_id in chain and row.lesion_number}
        dropped -= set(self.timeline.traces[exam.id])
        notes = []
        if again:
            notes.append(
                "Earlier exams that another model outlined were measured again with this one, "
                "so their sizes here may differ from their reports."
            )
        if dropped:
            notes.append(f"Left out, because this model finds no lesion there: earlier {naming(list(dropped))}.")
        if dates := ", ".join(str(self.exams[key].date) for key in others if key not in again):
            notes.append(f"Another model outlined the exams of {dates}, which alone may change sizes and counts.")
        return notes


def _has_unseen_target(assessment: Assessment, time_point: TimePoint) -> bool:
    return any(time_point.of(number).presence is Presence.NOT_IMAGED for number in assessment.targets)
