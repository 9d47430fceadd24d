"""All that a reader is shown of one patient, read at once."""

from dataclasses import dataclass
from functools import cached_property

from bmcad.config import Config
from bmcad.progress import Update
from bmcad.rano.model import Category
from bmcad.review.arrival import after_sending
from bmcad.review.sign_off import changes_findings
from bmcad.storage import corrections, due_reports, exams, joins, patients, reading_list, reports
from bmcad.storage.corrections import Correction
from bmcad.storage.history import read_history
from bmcad.storage.joins import IdentityDecision
from bmcad.storage.reading_list import Entry
from bmcad.storage.reports import IssuedReport
from bmcad.storage.store import Store
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Decision
from bmcad.tracking.history import Patient


@dataclass(frozen=True)
class PatientRecord:
    course: Course
    """As the draft would leave it."""
    reports: list[IssuedReport]
    readings: dict[int, Entry]
    """By exam."""
    proposals: list[Correction]
    joined: list[Patient]
    on_identity: list[IdentityDecision]

    @classmethod
    def read(cls, store: Store, config: Config, patient_id: int) -> PatientRecord:
        with store.read() as transaction:
            history = read_history(transaction, patient_id)
            exam_ids = [exam.id for exam in history.exams]
            course = Course(history, config.response, drafts=True)
            return cls(
                course=course,
                reports=reports.of_exams(transaction, exam_ids),
                readings=reading_list.entries(transaction, exam_ids),
                proposals=corrections.proposals(transaction, course.exams),
                joined=patients.joined_with(transaction, patient_id),
                on_identity=joins.decisions_on(transaction, patient_id),
            )

    @property
    def patient(self) -> Patient:
        return self.course.history.patient

    @cached_property
    def draft(self) -> list[Decision]:
        return [decision for decision in self.course.history.decisions if decision.is_draft]

    @property
    def has_changes_in_draft(self) -> bool:
        return changes_findings(self.draft)

    @property
    def held(self) -> list[IssuedReport]:
        return [report for report in self.reports if report.is_held]

    @property
    def changed_categories(self) -> list[tuple[int, Category | None, Category | None]]:
        """Each exam that the draft gives another category, with the reported one and the new."""
        changed = []
        for exam_id, findings in self.course.findings.items():
            reported, response = self.readings[exam_id].result.get("response"), findings.assessment.response
            before = Category(reported["diameter"]) if reported else None
            after = response.diameter if response else None
            if before != after:
                changed.append((exam_id, before, after))
        return changed


def sending_update(store: Store, patient_id: int, newer_than: int) -> Update:
    with store.read() as transaction:
        issued = reports.of_exams(transaction, exams.keys_of(transaction, patient_id))
        is_due, problem = due_reports.is_due(transaction, patient_id), due_reports.problem(transaction, patient_id)
    return after_sending(issued, newer_than, is_due, problem)
