"""What the worker process does. This is the only part of the daemon that imports torch."""

import logging
import shutil
import time
from pathlib import Path

from sqlalchemy import select

from bmcad.config import Config
from bmcad.dicom.files import Instance, read_instance
from bmcad.dicom.header import Identity, Study
from bmcad.errors import CorruptError, UnsuitableError
from bmcad.pipeline.examine import Outcome, Pipeline
from bmcad.pipeline.remeasure import remeasure_priors
from bmcad.pipeline.report import issue_reports
from bmcad.storage.store import Store
from bmcad.storage.tables import Exam, ExamStatus, Job, JobState, Priors, Report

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
            self._finish(
                job, Outcome(Study.read(images[0].header), problem=CorruptError(job.reason)) if images else None, True
            )

    def report(self, patient_id: int) -> None:
        remeasure_priors(self.store, self.pipeline.model, patient_id)
        for report in issue_reports(self.store, self.config, patient_id):
            log.info("Exam %d: issued report %d", report.exam_id, report.id)

    def _job(self, job_id: int) -> Job | None:
        with self.store.read() as session:
            return session.scalar(
                select(Job).where(Job.id == job_id, Job.state.in_([JobState.QUEUED, JobState.WAITING]))
            )

    def _images(self, job: Job) -> list[Instance]:
        """The study's images, less any that a later sending under a corrected identity has superseded."""
        paths = sorted(self.store.images_folder(job.study_uid).glob("*.dcm"), key=lambda path: -path.stat().st_mtime_ns)
        images = list(filter(None, map(read_instance, paths)))
        return [one for one in images if Identity.read(one.header).agrees_with(Identity.read(images[0].header))]

    def _finish(self, taken: Job, outcome: Outcome | None, final: bool) -> None:
        folder = self.store.study_folder(taken.study_uid)
        with self.store.write() as session:
            job = session.get(Job, taken.id)
            if job is None:
                shutil.rmtree(folder, ignore_errors=True)  # The patient was erased meanwhile.
            if job is None or job.generation != taken.generation:
                return
            if outcome is None:
                job.state, job.reason = JobState.FAILED, "it has no readable images; send the study again"
                return
            exam = outcome.record(session, announce=final and not job.fetched)
            job.external_id = outcome.study.identity.patient_id
            job.reason = str(outcome.problem) if outcome.problem else None
            if outcome.problem is None:
                job.state = JobState.DONE
            elif not final:
                job.state, job.due_at = JobState.WAITING, time.time() + self.config.node.incomplete_seconds
            else:
                job.state = JobState.SKIPPED if isinstance(outcome.problem, UnsuitableError) else JobState.FAILED
            comparable = exam.status == ExamStatus.ANALYZED and exam.date and not outcome.study.identity.is_placeholder
            if self.config.archive and comparable and not job.fetched and exam.priors != Priors.FETCHED:
                exam.priors = Priors.WANTED
            job.fetched = job.fetched and job.state == JobState.WAITING
            in_use = set(session.scalars(select(Report.folder).filter_by(exam_id=exam.id)))
        log.info("Job %d, exam %d: %s%s", job.id, exam.id, job.state, f": {job.reason}" if job.reason else "")
        _sweep(folder, exam, in_use)


def _sweep(folder: Path, exam: Exam, reports: set[str]) -> None:
    """Remove what a killed worker, or an earlier analysis, left in a study's folder."""
    for path in folder.glob("report-*"):
        if path.name not in reports:
            shutil.rmtree(path)
    for path in (*folder.glob("head-*"), *folder.glob("*.part")):
        if path.name != (exam.facts or {}).get("head_file"):
            path.unlink()
