"""A whole run: from paths to results, patient by patient."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bmcad.batch.cases import Case, cases_of
from bmcad.batch.folder import Part, Reporting, ResultFolder, parts_in
from bmcad.batch.intake import Options
from bmcad.batch.processes import in_processes
from bmcad.batch.worker import Finished, Worker
from bmcad.cohort.image_table import read_image_table
from bmcad.cohort.sheet import DateOrder, is_table
from bmcad.cohort.treatment_table import read_treatment_table
from bmcad.pipeline.read_files import studies_in
from bmcad.progress import Progress
from bmcad.storage import exams, patients, reports
from bmcad.storage.store import Store

WORK_PER_GATHERING = 50
"""The tables are written again once the run has worked this many times as long as writing them last took."""


@dataclass(frozen=True)
class Run:
    paths: Sequence[Path]
    out: Path | None
    options: Options
    treatments: Path | None = None
    date_order: DateOrder | None = None
    jobs: int = 1
    part: Part | None = None
    """None for all of them."""

    def patients(self, progress: Progress) -> Iterator[Finished]:
        """Every table is read, and so checked, before any image is."""
        rows = [row for path in self.paths if is_table(path) for row in read_image_table(path, self.date_order)]
        treatments = read_treatment_table(self.treatments, self.date_order) if self.treatments else []
        with ExitStack() as stack:
            dicom = [path for path in self.paths if not is_table(path)]
            cases = cases_of(stack.enter_context(studies_in(dicom, progress, self.out)), rows, treatments)
            out = self.out or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bmcad-")))
            count = parts_in(out) or 1
            parts = [self.part] if self.part else [Part(number, count) for number in range(1, count + 1)]
            shares = {part: [case for case in cases if part.holds(case.name)] for part in parts}
            done, total = 0, sum(map(len, shares.values()))
            progress("Analysing patients", done, total)
            for part, share in shares.items():
                for finished in self._of_part(ResultFolder(out, part), share, is_last=part is parts[-1]):
                    progress("Analysing patients", done := done + 1, total)
                    yield finished

    def _of_part(self, folder: ResultFolder, cases: Sequence[Case], is_last: bool) -> Iterator[Finished]:
        with folder.claimed() as store:
            _note_settings(store, folder, Reporting.of(self.options.config))
            present: set[int] = set()
            gather_at = 0.0
            for finished in self._finished(store, cases, folder if self.out else None):
                present.update(finished.patient_ids)
                if self.out and (started := time.monotonic()) >= gather_at:
                    folder.gather(with_report=False)
                    gather_at = started + WORK_PER_GATHERING * (time.monotonic() - started)
                yield finished
            folder.summaries.keep_only(present)
            if self.out and is_last:
                folder.gather(with_report=True)

    def _finished(self, store: Store, cases: Sequence[Case], folder: ResultFolder | None) -> Iterator[Finished]:
        if self.jobs > 1 and len(cases) > 1:
            return in_processes(cases, min(self.jobs, len(cases)), store, self.options, folder)
        return map(Worker(store, self.options, folder), cases) if cases else iter(())


def _note_settings(store: Store, folder: ResultFolder, wanted: Reporting) -> None:
    """Other criteria, or other kinds of object, have every report written again."""
    if folder.read_settings() != wanted:
        with store.write() as transaction:
            for patient_id in patients.every(transaction):
                patients.mark_changed(transaction, patient_id)
                reports.withdraw(transaction, exams.keys_of(transaction, patient_id))
        folder.save_settings(wanted)
