"""Hands the queue's work to the worker, one task at a time, and decides what a failure means."""

import logging
import threading
import time
from collections.abc import Callable

from bmcad.errors import DamagedError
from bmcad.service.worker import CrashError, StorageError, Worker
from bmcad.storage import due_reports, jobs
from bmcad.storage.jobs import Job
from bmcad.storage.states import JobState
from bmcad.storage.store import DatabaseError, Store

log = logging.getLogger(__name__)

MAX_CRASHES = 3
IDLE_SECONDS = 0.5
STORAGE_RETRY_SECONDS = 10


class Dispatcher(threading.Thread):
    def __init__(self, store: Store, worker: Worker, on_progress: Callable[[], None]) -> None:
        super().__init__(name="dispatcher", daemon=True)
        self.store, self.worker, self.on_progress = store, worker, on_progress
        self.wake, self.stopping = threading.Event(), threading.Event()
        self.problem: str | None = None

    def run(self) -> None:
        while not self.stopping.is_set():
            self.wake.clear()
            try:
                worked, self.problem = self._next_task(), None
            except (StorageError, DatabaseError, DamagedError) as error:
                self.problem = str(getattr(error, "orig", error))
                log.error("Work is paused: %s", self.problem)
                self.stopping.wait(STORAGE_RETRY_SECONDS)
            else:
                if worked:
                    self.on_progress()
                else:
                    self.wake.wait(IDLE_SECONDS)

    def _next_task(self) -> bool:
        with self.store.read() as transaction:
            patient_id = due_reports.next_patient(transaction)
            job = None if patient_id else jobs.next_due(transaction)
        try:
            if patient_id:
                self.worker.run("report", patient_id)
            elif job:
                self.worker.run("give_up" if job.crashes >= MAX_CRASHES else "examine", job.id)
        except CrashError as error:
            if self.stopping.is_set():
                return False
            if patient_id:
                self._report_crashed(patient_id, str(error))
            elif job:
                self._job_crashed(job, str(error))
        return bool(patient_id or job)

    def _job_crashed(self, taken: Job, reason: str) -> None:
        log.error("Job %d: %s", taken.id, reason)
        with self.store.write() as transaction:
            job = jobs.get(transaction, taken.id)
            if job and job.generation == taken.generation:
                job.crashes, job.reason, job.due_at = job.crashes + 1, reason, time.time()
                if job.crashes > MAX_CRASHES:
                    job.state = JobState.FAILED
                jobs.save(transaction, job)

    def _report_crashed(self, patient_id: int, reason: str) -> None:
        log.error("Reports for patient record %d: %s", patient_id, reason)
        with self.store.write() as transaction:
            due_reports.postpone(transaction, patient_id, reason)
