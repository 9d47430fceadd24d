"""The one writer of reports: derive a patient's course again, and issue each report that now says something else."""

import shutil
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bmcad.config import Config
from bmcad.errors import UnknownPatientError
from bmcad.pipeline.track import track
from bmcad.reporting.amendments import changes
from bmcad.reporting.files import write_not_analysed, write_result
from bmcad.reporting.objects.common import Issue
from bmcad.reporting.pictures.summary import Images
from bmcad.reporting.result import result_of
from bmcad.storage import alignments, due_reports, exams, lesions, outbox, outlines, patients, reports
from bmcad.storage.heads import load_head
from bmcad.storage.reports import IssuedReport, Report, Subject
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.course import Course
from bmcad.tracking.history import Exam


@dataclass
class Round:
    """One bringing up to date of a patient's reports."""

    course: Course
    issued: list[Report] = field(default_factory=list)
    needless: list[IssuedReport] = field(default_factory=list)
    """Amendments that were still held when their cause was undone."""


def issue_reports(store: Store, config: Config, patient_id: int) -> Round | None:
    """Files are synced first; then reports and outbox rows commit together. None if the facts changed meanwhile."""
    uncommitted: list[Path] = []
    try:
        with store.read() as transaction:
            course, new_alignments = track(store, transaction, config.response, patient_id)
            writer = _Writer(store, transaction, config, Round(course), uncommitted)
            for exam in course.history.exams:
                if exam.facts or exam.announce:
                    writer.bring_up_to_date(exam)
        with store.write() as transaction:
            if not due_reports.still_stands(transaction, patient_id, course.history.patient.revision):
                return None
            for alignment in new_alignments:
                alignments.save(transaction, alignment)
            _store(transaction, config, writer.round)
            uncommitted.clear()  # From here the commit may succeed even if it raises, so the files must stay.
    except UnknownPatientError:
        return None
    finally:
        _remove(uncommitted)
    study_uids = {exam.id: exam.study_uid for exam in course.history.exams}
    _remove(store.study_folder(study_uids[one.exam_id]) / one.folder for one in writer.round.needless)
    return writer.round


def _store(transaction: Transaction, config: Config, done: Round) -> None:
    lesions.save(transaction, done.course.numbering)
    reports.remove(transaction, [report.id for report in done.needless])
    for report in done.issued:
        outbox.drop_held(transaction, report.exam_id)
        report_id = reports.add(transaction, report)
        outbox.post(transaction, report_id, report.objects, config.destinations, config.node.hold_results)
    patients.mark_reported(transaction, done.course.history.patient.id)


def _remove(folders: Iterable[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class _Writer:
    store: Store
    transaction: Transaction
    config: Config
    round: Round
    folders: list[Path]
    """Gains each folder before anything is written to it."""

    def bring_up_to_date(self, exam: Exam) -> None:
        result = result_of(exam, self.round.course).to_dict()
        subject = Subject(exams.study(self.transaction, exam.id), exam.facts.fingerprint if exam.facts else "")

        def changes_since(report: IssuedReport) -> list[str]:
            return changes(report.result, report.subject, result, subject)

        def still_holds(report: IssuedReport) -> bool:
            return not report.is_withdrawn and not changes_since(report)

        earlier = reports.of_exams(self.transaction, [exam.id])
        sent = [report for report in earlier if report.has_left]
        if earlier and still_holds(earlier[-1]):
            return
        if sent and still_holds(sent[-1]):
            self.round.needless.extend(report for report in earlier if report.id > sent[-1].id)
            return
        issue = Issue(subject.study)
        if sent:
            issue = Issue(subject.study, len(sent) + 1, sent[-1].objects["sr"], tuple(changes_since(sent[-1])))
        folder = self.store.study_folder(exam.study_uid) / f"report-{uuid.uuid4().hex}"
        self.folders.append(folder)
        objects = (
            self._write(folder, issue, exam) if exam.facts else write_not_analysed(folder, issue, exam.reason or "")
        )
        self.round.issued.append(Report(exam.id, subject, result, folder.name, objects))

    def _write(self, folder: Path, issue: Issue, exam: Exam) -> dict[str, dict[str, str]]:
        course = self.round.course
        findings = course.findings[exam.id]
        previous = findings.previous_exam
        keys = [key for lesion in findings.lesions for key in (*lesion.outline_keys, *lesion.previous_outline_keys)]
        images = Images(
            levels=load_head(self.store, exam).levels,
            level_sets=outlines.level_sets(self.transaction, keys),
            prior=load_head(self.store, course.exams[previous]).levels if previous else None,
            to_prior=course.history.to_earlier(exam.id, previous) if previous else None,
        )
        kinds = {kind for destination in self.config.destinations for kind in destination.objects}
        return write_result(folder, issue, exams.source(self.transaction, exam.id), findings, images, kinds)
