"""Every exam's findings, as a function of the facts, the decisions and the criteria."""

import hashlib
import json
from dataclasses import replace

from bmcad.rano.criteria import Criteria
from bmcad.tracking.comparison import Comparison
from bmcad.tracking.decisions import Decided
from bmcad.tracking.history import History
from bmcad.tracking.numbering import Numbering
from bmcad.tracking.timeline import Timeline


class Course:
    """Each exam is compared with earlier ones as its own model outlines them, so a later model changes no report."""

    def __init__(self, history: History, criteria: Criteria, drafts: bool = False) -> None:
        """With `drafts`, decisions that have not been sent count too."""
        self.history, self.decided, self.numbering = history, Decided(history.decisions, drafts), Numbering(history)
        self.exams = {exam.id: exam for exam in history.analysed}
        last_exams = {facts.model: exam_id for exam_id, facts in history.facts.items()}
        self._comparisons = {
            model: Comparison(Timeline(history, self.decided, model, last, self.numbering), self.decided, criteria)
            for model, last in last_exams.items()
        }
        self.findings = {exam_id: self._comparison(exam_id).findings(exam) for exam_id, exam in self.exams.items()}
        self.number_of: dict[int, int] = {}
        """The lesion that each detection belongs to. A lesion's first detection comes before its others."""
        for comparison in self._comparisons.values():
            for key, number in comparison.timeline.number_of.items():
                self.number_of.setdefault(key, number)
        self.confirmed_lesions = self.decided.knowledge(self.number_of).confirmed_lesions

    def timeline(self, exam_id: int) -> Timeline:
        """The lesions up to this exam, as its model outlines them."""
        return self._comparison(exam_id).timeline

    def _comparison(self, exam_id: int) -> Comparison:
        return self._comparisons[self.history.facts[exam_id].model]

    def digest(self, exam_id: int) -> str:
        """Changes only when the exam's report should be amended. Numbering alone does not."""
        findings = self.findings[exam_id]
        assessment, response = findings.assessment, findings.assessment.response
        lesions = [
            (one.outline_keys, one.previous_outline_keys, one.presence, one.size, one.previous, findings.role(one))
            for one in findings.lesions
        ]
        content = [
            self.history.facts[exam_id].head_file,
            sorted(map(repr, lesions)),
            response and replace(response, reason="", volume_reason=""),
            (assessment.baseline_date, assessment.diameters, assessment.volumes, assessment.earlier_progression),
            (findings.previous_date, findings.entered, findings.metastases_established, assessment.measurable_mm),
        ]
        return hashlib.sha256(json.dumps(content, default=repr).encode()).hexdigest()
