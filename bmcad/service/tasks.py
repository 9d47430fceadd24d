"""What the worker process does. This is the only part of the daemon that imports torch."""

import logging
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from bmcad.config import Config
from bmcad.dicom.files import Instance, read_instance
from bmcad.dicom.header import Study
from bmcad.errors import CorruptError, DamagedError, UnsuitableError
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.record import Outcome, record
from bmcad.pipeline.remeasure import remeasure_priors
from bmcad.pipeline.report import issue_reports
from bmcad.pipeline.sent_again import without_superseded
from bmcad.segmentation import device
from bmcad.storage import checksums, damage, exams, jobs, node_notes, reports
from bmcad.storage.history import read_exams
from bmcad.storage.jobs import Job
from bmcad.storage.node_notes import Topic
from bmcad.storage.states import JobState
from bmcad.storage.store import Store

log = logging.getLogger(__name__)


class Tasks:
    def __init__(self, config: Config, assume_t1c: bool) -> None:
        self.config = config
        self.store = Store(config.node.data_dir)
        self.pipeline = Pipeline(self.store, config, assume_t1c)
        in_use, problem = device.describe(self.pipeline.device), device.why_not_the_gpu(config.analysis.device)
        node_notes.write(self.store, Topic.DEVICE, in_use)
        node_notes.write(self.store, Topic.DEVICE_PROBLEM, problem)
        log.info("The model %s runs on %s", self.pipeline.model.name, in_use)
        if problem:
            log.warning("The GPU is not in use: %s", problem)

    def examine(self, job_id: int) -> None:
        if job := self._job(job_id):
            instances = self._instances(job)
            final = job.state == JobState.WAITING or job.fetched or not any(one.is_mr for one in instances)
            self._finish(job, self.pipeline.examine(instances, final) if instances else None, final)
            if job.damage:
                damage.audit(self.store, job.study_uid)

    def give_up(self, job_id: int) -> None:
        """Record a study that keeps crashing the worker as failed, without touching its pixels."""
        if job := self._job(job_id):
            images = self._instances(job)
            outcome = Outcome(Study.read(images[0].header), problem=CorruptError(job.reason)) if images else None
            self._finish(job, outcome, final=True)

    def report(self, patient_id: int) -> None:
        try:
            remeasure_priors(self.store, self.pipeline.model, patient_id)
            done = issue_reports(self.store, self.config, patient_id)
        except DamagedError:
            self._audit(patient_id)
            raise
        if done:
            for report in done.issued:
                log.info("Exam %d: issued a report", report.exam_id)
            if done.rewritten or done.lost:
                log.warning("Damaged reports of patient record %d were written again, or replaced", patient_id)
                self._audit(patient_id)

    def _audit(self, patient_id: int) -> None:
        with self.store.read() as transaction:
            study_uids = [exam.study_uid for exam in read_exams(transaction, patient_id)]
        for study_uid in study_uids:
            damage.audit(self.store, study_uid)

    def _job(self, job_id: int) -> Job | None:
        with self.store.read() as transaction:
            job = jobs.get(transaction, job_id)
        return job if job and job.state in jobs.TO_ANALYSE else None

    def _instances(self, job: Job) -> list[Instance]:
        """The study's images, less the damaged and the superseded, and then its rejection notes."""

        def read(paths: Iterable[Path]) -> list[Instance]:
            latest_first = sorted(paths, key=lambda path: -path.stat().st_mtime_ns)
            sound = (path for path in latest_first if not job.damage or checksums.is_intact(path))
            return list(filter(None, map(read_instance, sound)))

        with self.store.read() as transaction:
            exam = exams.of_study(transaction, job.study_uid)
            analysed = exams.source(transaction, exam.id) if exam and exam.facts else None
        images = without_superseded(read(self.store.images_folder(job.study_uid).glob("*.dcm")), analysed)
        return images + read(self.store.study_folder(job.study_uid).glob("rejection-*.dcm"))

    def _finish(self, taken: Job, outcome: Outcome | None, final: bool) -> None:
        folder = self.store.study_folder(taken.study_uid)
        with self.store.write() as transaction:
            job = jobs.get(transaction, taken.id)
            if job is None:
                shutil.rmtree(folder, ignore_errors=True)  # The patient was erased meanwhile.
            if job is None or job.generation != taken.generation:
                return
            if outcome is None:
                job.state, job.reason = JobState.FAILED, "it has no readable images; send the study again"
                jobs.save(transaction, job)
                return
            exam = record(transaction, outcome, announce=final and not job.fetched)
            comparable = exam.facts and exam.date and not outcome.study.identity.is_placeholder
            if self.config.archive and comparable and not job.fetched:
                exams.want_priors(transaction, exam.id)
            self._advance(job, outcome, final, has_result=exam.facts is not None)
            jobs.save(transaction, job)
            in_use = {report.folder for report in reports.of_exams(transaction, [exam.id])}
        log.info("Job %d, exam %d: %s%s", job.id, exam.id, job.state, f": {job.reason}" if job.reason else "")
        _sweep(folder, in_use | (exam.facts.files if exam.facts else set()))

    def _advance(self, job: Job, outcome: Outcome, final: bool, has_result: bool) -> None:
        job.external_id = outcome.study.identity.patient_id
        job.reason = str(outcome.problem) if outcome.problem else None
        if outcome.problem is None:
            job.state = JobState.DONE
        elif not final:
            job.state, job.due_at = JobState.WAITING, time.time() + self.config.node.incomplete_seconds
        elif not isinstance(outcome.problem, UnsuitableError):
            job.state = JobState.FAILED
        elif has_result:
            job.state, job.reason = JobState.DONE, None
        else:
            job.state = JobState.SKIPPED
        job.fetched = job.fetched and job.state == JobState.WAITING


def _sweep(folder: Path, in_use: set[str]) -> None:
    """Remove what a killed worker, or an earlier analysis, left in a study's folder."""
    for path in folder.glob("report-*"):
        if path.name not in in_use:
            shutil.rmtree(path)
    for path in (*folder.glob("head-*"), *folder.glob("*.part")):
        if path.name not in in_use:
            path.unlink()
