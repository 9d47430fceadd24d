"""The one writer of reports: derive a patient's course again, and issue each report that now says something else."""

import shutil
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bmcad.config import Config
from bmcad.errors import UnknownPatientError
from bmcad.imaging.arrays import Device
from bmcad.pipeline.track import track
from bmcad.reporting.amendments import changes
from bmcad.reporting.files import write_not_analysed, write_result
from bmcad.reporting.objects.common import Issue
from bmcad.reporting.objects.series import SERIES_KINDS
from bmcad.reporting.pictures.images import Images
from bmcad.reporting.result import result_of
from bmcad.storage import checksums, due_reports, exams, jobs, lesions, outbox, patients, readings, reports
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
    rewritten: list[IssuedReport] = field(default_factory=list)
    lost: dict[int, set[str]] = field(default_factory=dict)
    """By report: the damaged files that cannot be written again."""
    lost_paths: list[Path] = field(default_factory=list)


def issue_reports(
    store: Store, config: Config, patient_id: int, extras: Collection[str] = (), device: Device = None
) -> Round | None:
    """Files are synced first; then reports and outbox rows commit together. None if the facts changed meanwhile."""
    uncommitted: list[Path] = []
    try:
        with store.read() as transaction:
            course, unsaved = track(store, transaction, config.response, patient_id, device)
            writer = _Writer(store, transaction, config, Round(course), uncommitted, extras)
            for exam in course.history.exams:
                if exam.facts or exam.announce:
                    writer.bring_up_to_date(exam)
        with store.write() as transaction:
            if not due_reports.still_stands(transaction, patient_id, course.history.patient.revision):
                return None
            unsaved.save(transaction)
            _store(transaction, config, writer.round)
            uncommitted.clear()  # From here the commit may succeed even if it raises, so the files must stay.
    except UnknownPatientError:
        return None
    finally:
        _remove(uncommitted)
    study_uids = {exam.id: exam.study_uid for exam in course.history.exams}
    _remove(store.study_folder(study_uids[one.exam_id]) / one.folder for one in writer.round.needless)
    for path in writer.round.lost_paths:
        path.unlink(missing_ok=True)
    return writer.round


def _store(transaction: Transaction, config: Config, done: Round) -> None:
    lesions.save(transaction, done.course.numbering)
    for report in done.issued:
        outbox.drop_held(transaction, report.exam_id)
        report_id = reports.add(transaction, report)
        outbox.post(transaction, report_id, report.objects, config.destinations, config.node.hold_results)
    for rewritten in done.rewritten:
        outbox.retry_now(transaction, rewritten.id)
    for report_id, names in done.lost.items():
        reports.lose_files(transaction, report_id, names)
    reports.remove(transaction, [report.id for report in done.needless])
    for report in (*done.issued, *done.needless):
        readings.follow_report(transaction, report.exam_id, done.course.history.patient.id)
    patients.mark_reported(transaction, done.course.history.patient.id)


def _remove(folders: Iterable[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _next_issue(subject: Subject, sent: list[IssuedReport], said: list[str]) -> Issue:
    return Issue(subject.study, len(sent) + 1, sent[-1].objects["sr"], tuple(said)) if sent else Issue(subject.study)


def _numbering(result: dict[str, Any]) -> list[tuple[int, str]]:
    """An object that is written again under its UID must name the lesions as it did."""
    return [(lesion["number"], lesion["tracking_uid"]) for lesion in result.get("lesions", [])]


@dataclass(frozen=True)
class _Writer:
    store: Store
    transaction: Transaction
    config: Config
    round: Round
    folders: list[Path]
    """Gains each folder before anything is written to it."""
    extras: Collection[str]
    """The kinds to write although no destination takes them."""

    def bring_up_to_date(self, exam: Exam) -> None:
        result = result_of(exam, self.round.course).to_dict()
        subject = Subject(exams.study(self.transaction, exam.id), exam.facts.fingerprint if exam.facts else "")

        def changes_since(report: IssuedReport) -> list[str]:
            return changes(report.result, report.subject, result, subject)

        earlier = reports.of_exams(self.transaction, [exam.id])
        sent = [report for report in earlier if report.has_left]
        damaged = self._damaged_files(exam, earlier)

        def still_holds(report: IssuedReport) -> bool:
            can_be_rewritten = report.id not in damaged or _numbering(report.result) == _numbering(result)
            return not report.is_withdrawn and not changes_since(report) and can_be_rewritten

        standing = next(filter(still_holds, [*earlier[-1:], *sent[-1:]]), None)
        for report in (one for one in earlier if one.id in damaged and one is not standing):
            self.round.lost[report.id] = damaged[report.id]
            self.round.lost_paths += [
                self.store.study_folder(exam.study_uid) / report.folder / name for name in damaged[report.id]
            ]
        if standing is None:
            said = changes_since(sent[-1]) if sent else []
            issue = _next_issue(subject, sent, said or ["It says the same; its files had to be made again."])
            folder = self.store.study_folder(exam.study_uid) / f"report-{uuid.uuid4().hex}"
            self.folders.append(folder)
            kinds = self._kinds(sent, subject, result)
            self.round.issued.append(
                Report(exam.id, subject, result, folder.name, self._write(folder, issue, exam, kinds))
            )
            return
        self.round.needless.extend(report for report in earlier if report.id > standing.id)
        if standing.id in damaged:
            before = [report for report in sent if report.id < standing.id]
            issue = _next_issue(subject, before, changes_since(before[-1]) if before else [])
            folder = self.store.study_folder(exam.study_uid) / standing.folder
            self._write(folder, replace(issue, uids=standing.objects), exam, set(standing.objects))
            self.round.rewritten.append(standing)

    def _kinds(self, sent: list[IssuedReport], subject: Subject, result: dict[str, Any]) -> set[str]:
        """A series of images is not sent again while it shows the same two exams."""
        wanted = {*self.extras, *(kind for destination in self.config.destinations for kind in destination.objects)}
        alike = (
            one for one in sent if one.subject == subject and one.result.get("previous_date") == result["previous_date"]
        )
        return wanted - {
            kind for report in alike for kind in report.objects if kind in SERIES_KINDS and not report.is_withdrawn
        }

    def _damaged_files(self, exam: Exam, issued: list[IssuedReport]) -> dict[int, set[str]]:
        """By report. They are looked at only once an audit has found the study damaged."""
        job, folder = jobs.of_study(self.transaction, exam.study_uid), self.store.study_folder(exam.study_uid)
        damaged = {
            report.id: {name for name in report.files if not checksums.is_intact(folder / report.folder / name)}
            for report in (issued if job and job.damage else [])
        }
        return {key: names for key, names in damaged.items() if names}

    def _write(self, folder: Path, issue: Issue, exam: Exam, kinds: Collection[str]) -> dict[str, dict[str, str]]:
        if exam.facts is None:
            return write_not_analysed(folder, issue, exam.reason or "")
        course, source = self.round.course, exams.source(self.transaction, exam.id)
        images = Images.load(self.store, self.transaction, course, exam.id)
        return write_result(folder, issue, source, course.findings[exam.id], images, kinds)
