"""Every exam's findings, as a function of the facts, the decisions and the criteria."""

import datetime as dt
from functools import cached_property

from bmcad.errors import BmcadError
from bmcad.rano.assess import best_of
from bmcad.rano.certainty import is_measured
from bmcad.rano.criteria import Criteria
from bmcad.rano.model import TimePoint, Treatment
from bmcad.tracking.comparison import Comparison
from bmcad.tracking.decisions import InForce
from bmcad.tracking.findings import Findings
from bmcad.tracking.history import History
from bmcad.tracking.numbering import Numbering
from bmcad.tracking.outline import Outline
from bmcad.tracking.plans import PlanInForce
from bmcad.tracking.references import LesionReference
from bmcad.tracking.timeline import Timeline


class Course:
    """Each exam is compared with earlier ones as its own model outlines them, so a later model changes no report."""

    def __init__(self, history: History, criteria: Criteria, drafts: bool = False) -> None:
        """With `drafts`, decisions that have not been sent count too."""
        history = history.as_decided(drafts)
        self.history, self.numbering = history, Numbering(history)
        self.decisions = InForce(history.decisions, drafts)
        self.exams = {exam.id: exam for exam in history.analysed}
        last_exams = {facts.model: exam_id for exam_id, facts in history.facts.items()}
        self._comparisons: dict[str, Comparison] = {}
        for model, last_exam in last_exams.items():
            timeline = Timeline(history, self.decisions, last_exam, self.numbering, criteria)
            self._comparisons[model] = Comparison(timeline, self.decisions, criteria)
        self.findings = {exam_id: self._comparison(exam_id).findings(exam) for exam_id, exam in self.exams.items()}
        self.confirmed_lesions = {
            number for comparison in self._comparisons.values() for number in comparison.knowledge.confirmed_lesions
        }

    @property
    def plans(self) -> list[PlanInForce]:
        """All of the patient's, whether or not they count."""
        return self._latest.plans if self.exams else []

    @property
    def treatments(self) -> tuple[Treatment, ...]:
        return self._latest.knowledge.treatments if self.exams else ()

    def dates_followed(self, lesion: int) -> list[dt.date]:
        """Of the exams that measure it, or that show that it has gone."""
        points = (self._comparison(key).time_points[key] for key, exam in self.exams.items() if exam.date)
        return [one.date for one in points if lesion in one.observations and is_measured(one, lesion)]

    @cached_property
    def time_points(self) -> dict[dt.date, Findings]:
        """For each date, the findings of the exam that stands for it."""
        by_date: dict[dt.date, list[TimePoint]] = {}
        for exam in self.exams.values():
            if exam.date:
                by_date.setdefault(exam.date, []).append(self._comparison(exam.id).time_points[exam.id])
        return {
            date: self.findings[best_of(exams, self._comparison(exams[0].key).knowledge).key]
            for date, exams in by_date.items()
        }

    def timeline(self, exam_id: int) -> Timeline:
        """The lesions up to this exam, as its model outlines them."""
        return self._comparison(exam_id).timeline

    def outlines(self, exam_id: int) -> dict[int, Outline]:
        """The exam's outlines as its report has them, with the weak and the rejected ones."""
        return self.timeline(exam_id).outlines.of_exam[exam_id]

    @cached_property
    def outlined(self) -> dict[int, list[tuple[int, Outline]]]:
        """By lesion, rejected or not: each exam that outlines it, with the outline. The earliest comes first."""
        outlined: dict[int, list[tuple[int, Outline]]] = {}
        for exam_id in self.exams:
            number_of = self.timeline(exam_id).number_of
            for key, outline in self.outlines(exam_id).items():
                if key in number_of:
                    outlined.setdefault(number_of[key], []).append((exam_id, outline))
        return outlined

    def number_now(self, lesion: LesionReference) -> int | None:
        numbers = (one.timeline.number_now(lesion) for one in reversed(self._comparisons.values()))
        return next(filter(None, numbers), None)

    def exam_named(self, name: str | None) -> int:
        """By date, accession number or study UID; with no name, the latest."""
        exams = list(self.exams.values())
        found = [one for one in exams if name in (str(one.date), one.accession, one.study_uid)] if name else exams[-1:]
        if len(found) != 1:
            dates = ", ".join(str(exam.date) for exam in exams) or "none"
            advice = "give its study UID" if found else f"the analysed exams are: {dates}"
            raise BmcadError(f"{len(found)} of this patient's exams match {name!r}; {advice}")
        return found[0].id

    @property
    def _latest(self) -> Comparison:
        return self._comparison(list(self.exams)[-1])

    def _comparison(self, exam_id: int) -> Comparison:
        return self._comparisons[self.history.facts[exam_id].model]
