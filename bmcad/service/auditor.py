"""Checks the database and the stored files, round and round, in a small share of the node's time."""

import logging
import random
import time

from bmcad.errors import DamagedError
from bmcad.storage import damage, jobs, node_notes, workload
from bmcad.storage.node_notes import Topic
from bmcad.storage.store import Store, check_database

log = logging.getLogger(__name__)

REST_PER_SECOND_OF_WORK = 100
LEAST_DATABASE_REST_SECONDS = 5


class Auditor:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.database_problem: str | None = None
        self._database_due_at = self._files_due_at = 0.0
        self._last_job: int | None = None

    def step(self) -> None:
        if (started := time.monotonic()) >= self._database_due_at:
            self.check_database()
            self._database_due_at = _rested(started) + LEAST_DATABASE_REST_SECONDS
        if (started := time.monotonic()) >= self._files_due_at and not self.database_problem:
            self._check_next_study()
            self._files_due_at = _rested(started)

    def check_database(self) -> None:
        try:
            check_database(self.store.database)
            self.database_problem = None
        except DamagedError as error:
            if not self.database_problem:
                log.error("%s", error)
            self.database_problem = str(error)
        node_notes.write(self.store, Topic.DATABASE_PROBLEM, self.database_problem)

    def problem(self) -> str | None:
        """For the health check."""
        if self.database_problem:
            return self.database_problem
        try:
            with self.store.read() as transaction:
                if jobs.damaged(transaction):
                    return "stored files are damaged; see `bmcad status`"
                if workload.report_problems(transaction):
                    return "a patient's reports cannot be written; see `bmcad status`"
        except DamagedError as error:
            return str(error)
        return None

    def _check_next_study(self) -> None:
        with self.store.read() as transaction:
            if self._last_job is None:
                # A node that is restarted often still gets to every study.
                self._last_job = random.randint(0, jobs.last_number(transaction))
            job = jobs.next_after(transaction, self._last_job)
        if job:
            self._last_job = job.id
            if (found := damage.audit(self.store, job.study_uid)) and found != job.damage:
                log.error("Job %d: %s", job.id, found)


def _rested(started: float) -> float:
    now = time.monotonic()
    return now + REST_PER_SECOND_OF_WORK * (now - started)
