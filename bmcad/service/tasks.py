"""What the worker process does. This is the only part of the daemon that imports torch."""

import logging
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from bmcad.config import Config
from bmcad.dicom.files import Instance, read_instance
from bmcad.dicom.header import Study
from bmcad.errors import BmcadError, CorruptError, DamagedError, UnsuitableError
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.read_radiotherapy import Radiotherapy, is_radiotherapy, read_radiotherapy
from bmcad.pipeline.record import Outcome, record
from bmcad.pipeline.remeasure import locate_priors, remeasure_priors
from bmcad.pipeline.report import issue_reports
from bmcad.pipeline.sent_again import without_superseded
from bmcad.segmentation import device
from bmcad.storage import checksums, damage, exams, jobs, node_notes, reports, rt_objects
from bmcad.storage.history import read_exams
from bmcad.storage.jobs import Job
from bmcad.storage.node_notes import Topic
from bmcad.storage.states import JobState
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.history import Exam

log = logging.getLogger(__name__)

NOTHING_READABLE = "it has no readable images; send the study again"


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
            spooled = self._read(job, self.store.images_folder(job.study_uid).glob("*.dcm"))
            planning = [one for one in spooled if is_radiotherapy(one)]
            instances = self._of_the_exam(job, spooled)
            final = job.state == JobState.WAITING or job.fetched or not any(one.is_mr for one in instances)
            outcome = self.pipeline.examine(instances, final) if instances else None
            self._finish(job, outcome, final, read_radiotherapy(self.store, planning) if planning else None)
            if job.damage:
                damage.audit(self.store, job.study_uid)

    def give_up(self, job_id: int) -> None:
        """Record a study that keeps crashing the worker as failed, without touching its pixels."""
        if job := self._job(job_id):
            spooled = self._read(job, self.store.images_folder(job.study_uid).glob("*.dcm"))
            problem, image = CorruptError(job.reason), next((one for one in spooled if one.is_mr), None)
            outcome = Outcome(self._filed_study(job) or Study.read(image.header), problem=problem) if image else None
            self._finish(job, outcome, True, None if image else Radiotherapy(problems=[problem]))

    def report(self, patient_id: int) -> None:
        try:
            locate_priors(self.store, self.pipeline.locator, patient_id)
            remeasure_priors(self.store, self.pipeline.model, patient_id)
            done = issue_reports(self.store, self.config, patient_id, device=self.pipeline.device)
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

    def _filed_study(self, job: Job) -> Study | None:
        with self.store.read() as transaction:
            exam = exams.of_study(transaction, job.study_uid)
            return exams.study(transaction, exam.id) if exam else None

    def _read(self, job: Job, paths: Iterable[Path]) -> list[Instance]:
        """The latest first, without the damaged."""
        latest_first = sorted(paths, key=lambda path: -path.stat().st_mtime_ns)
        sound = (path for path in latest_first if not job.damage or checksums.is_intact(path))
        return list(filter(None, map(read_instance, sound)))

    def _of_the_exam(self, job: Job, spooled: list[Instance]) -> list[Instance]:
        """The MR images that are not superseded, and then the rejection notes."""
        with self.store.read() as transaction:
            exam = exams.of_study(transaction, job.study_uid)
            analysed = exams.source(transaction, exam.id) if exam and exam.facts else None
        images = without_superseded([one for one in spooled if one.is_mr], analysed)
        return images + self._read(job, self.store.study_folder(job.study_uid).glob("rejection-*.dcm"))

    def _finish(self, taken: Job, outcome: Outcome | None, final: bool, radiotherapy: Radiotherapy | None) -> None:
        folder = self.store.study_folder(taken.study_uid)
        with self.store.write() as transaction:
            job = jobs.get(transaction, taken.id)
            if job is None:
                shutil.rmtree(folder, ignore_errors=True)  # The patient was erased meanwhile.
            if job is None or job.generation != taken.generation:
                return
            if radiotherapy:
                radiotherapy.record(transaction)
            if outcome:
                exam: Exam | None = self._record(transaction, job, outcome, final)
                problem = outcome.problem or (radiotherapy.failure if radiotherapy else None)
            else:
                exam = exams.of_study(transaction, job.study_uid)
                problem = radiotherapy.problem if radiotherapy else CorruptError(NOTHING_READABLE)
            self._advance(
                job, problem, final or not (outcome and outcome.problem), has_result=bool(exam and exam.facts)
            )
            jobs.save(transaction, job)
            in_use = rt_objects.files_of(transaction, job.study_uid) | (
                exam.facts.files if exam and exam.facts else set()
            )
            in_use |= {report.folder for report in reports.of_exams(transaction, [exam.id] if exam else [])}
        log.info(
            "Job %d%s: %s%s",
            job.id,
            f", exam {exam.id}" if exam else "",
            job.state,
            f": {job.reason}" if job.reason else "",
        )
        _sweep(folder, in_use)

    def _record(self, transaction: Transaction, job: Job, outcome: Outcome, final: bool) -> Exam:
        exam = record(transaction, outcome, announce=final and not job.fetched)
        comparable = exam.facts and exam.date and not outcome.study.identity.is_placeholder
        if self.config.archive and comparable and not job.fetched:
            exams.want_priors(transaction, exam.id)
        job.external_id = outcome.study.identity.patient_id
        jobs.label(transaction, job.id, "", "")
        return exam

    def _advance(self, job: Job, problem: BmcadError | None, final: bool, has_result: bool) -> None:
        job.reason = str(problem) if problem else None
        if problem is None:
            job.state = JobState.DONE
        elif not final:
            job.state, job.due_at = JobState.WAITING, time.time() + self.config.node.incomplete_seconds
        elif not isinstance(problem, UnsuitableError):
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
    for path in (*folder.glob("*.npz"), *folder.glob("*.part")):
        if path.name not in in_use:
            path.unlink()
