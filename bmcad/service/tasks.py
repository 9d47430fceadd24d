"""What the worker process does. This is the only part of the daemon that imports torch."""

import logging
import shutil
import time
from pathlib import Path

from bmcad.config import Config
from bmcad.dicom.files import Instance, read_instance
from bmcad.dicom.header import Identity, Study
from bmcad.errors import CorruptError, UnsuitableError
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.record import Outcome, record
from bmcad.pipeline.remeasure import remeasure_priors
from bmcad.pipeline.report import issue_reports
from bmcad.storage import exams, jobs, reports
from bmcad.storage.jobs import Job
from bmcad.storage.states import JobState
from bmcad.storage.store import Store

log = logging.getLogger(__name__)


class Tasks:
    def __init__(self, config: Config, assume_t1c: bool) -> None:
        self.config = config
        self.store = Store(config.node.data_dir)
        self.pipeline = Pipeline(self.store, config, assume_t1c)

    def examine(self, job_id: int) -> None:
        if job := self._job(job_id):
            images = self._images(job)
            final = job.state == JobState.WAITING or job.fetched
            self._finish(job, self.pipeline.examine(images, final) if images else None, final)

    def give_up(self, job_id: int) -> None:
        """Record a study that keeps crashing the worker as failed, without touching its pixels."""
        if job := self._job(job_id):
            images = self._images(job)
            outcome = Outcome(Study.read(images[0].header), problem=CorruptError(job.reason)) if images else None
            self._finish(job, outcome, final=True)

    def report(self, patient_id: int) -> None:
        remeasure_priors(self.store, self.pipeline.model, patient_id)
        if done := issue_reports(self.store, self.config, patient_id):
            for report in done.issued:
                log.info("Exam %d: issued a report", report.exam_id)

    def _job(self, job_id: int) -> Job | None:
        with self.store.read() as transaction:
            job = jobs.get(transaction, job_id)
        return job if job and job.state in jobs.TO_ANALYSE else None

    def _images(self, job: Job) -> list[Instance]:
        """The study's images, less any that a later sending under a corrected identity has superseded."""
        paths = self.store.images_folder(job.study_uid).glob("*.dcm")
        latest_first = sorted(paths, key=lambda path: -path.stat().st_mtime_ns)
        images = list(filter(None, map(read_instance, latest_first)))
        return [one for one in images if Identity.read(one.header).agrees_with(Identity.read(images[0].header))]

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
            self._advance(job, outcome, final)
            jobs.save(transaction, job)
            in_use = {report.folder for report in reports.of_exams(transaction, [exam.id])}
        log.info("Job %d, exam %d: %s%s", job.id, exam.id, job.state, f": {job.reason}" if job.reason else "")
        _sweep(folder, in_use | (exam.facts.files if exam.facts else set()))

    def _advance(self, job: Job, outcome: Outcome, final: bool) -> None:
        job.external_id = outcome.study.identity.patient_id
        job.reason = str(outcome.problem) if outcome.problem else None
        if outcome.problem is None:
            job.state = JobState.DONE
        elif not final:
            job.state, job.due_at = JobState.WAITING, time.time() + self.config.node.incomplete_seconds
        else:
            job.state = JobState.SKIPPED if isinstance(outcome.problem, UnsuitableError) else JobState.FAILED
        job.fetched = job.fetched and job.state == JobState.WAITING


def _sweep(folder: Path, in_use: set[str]) -> None:
    """Remove what a killed worker, or an earlier analysis, left in a study's folder."""
    for path in folder.glob("report-*"):
        if path.name not in in_use:
            shutil.rmtree(path)
    for path in (*folder.glob("head-*"), *folder.glob("*.part")):
        if path.name not in in_use:
            path.unlink()
