"""Folders of DICOM through the road, with a tracker that lasts as long as the run."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import select

from bmcad.config import Config
from bmcad.dicom.files import Instance, find_files, read_instance
from bmcad.dicom.header import Study, text
from bmcad.errors import BmcadError
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.report import issue_reports
from bmcad.progress import Progress, counted
from bmcad.reporting.result import result_json
from bmcad.storage.store import Store, opaque
from bmcad.storage.tables import Exam, Patient

RESULT_FILES = ("seg.dcm", "sr.dcm", "picture.dcm", "rtstruct.dcm", "summary.png")
HEADERS_KEPT = 5000


@contextmanager
def studies_in(paths: Sequence[Path], progress: Progress) -> Iterator[_Studies]:
    with tempfile.TemporaryDirectory(prefix="bmcad-") as scratch:
        studies = _Studies()
        files = list(dict.fromkeys(find_files(paths, Path(scratch))))
        for path in counted(files, "Reading headers", progress):
            if instance := read_instance(path):
                studies.add(instance)
        if not studies.dates:
            raise BmcadError(
                f"no DICOM study in {', '.join(map(str, paths))}: none of its {len(files)} files is a DICOM image"
            )
        yield studies


class _Studies:
    """Files by study. Past the first few thousand, headers are read again later, so that memory stays flat."""

    def __init__(self) -> None:
        self.dates: dict[str, str] = {}
        self.files: dict[str, list[Instance | Path]] = {}
        self.count = 0

    def add(self, instance: Instance) -> None:
        uid = text(instance.header, "StudyInstanceUID")
        if uid not in self.dates:
            self.dates[uid] = str(Study.read(instance.header).date)
        self.count += 1
        self.files.setdefault(uid, []).append(instance if self.count <= HEADERS_KEPT else instance.path)

    def by_date(self) -> list[str]:
        return sorted(self.dates, key=lambda uid: (self.dates[uid], uid))

    def take(self, uid: str) -> list[Instance]:
        return list(filter(None, (read_instance(one) if isinstance(one, Path) else one for one in self.files.pop(uid))))


def analyze(
    paths: Sequence[Path], out: Path, config: Config, assume_t1c: bool, progress: Progress
) -> list[dict[str, Any]]:
    """Write a folder for each study under `out`, and return each one's result.json."""
    config = config.model_copy(update={"node": config.node.model_copy(update={"hold_results": False})})
    with (
        studies_in(paths, progress) as studies,
        tempfile.TemporaryDirectory(prefix="bmcad-") as scratch,
        closing(Store(Path(scratch), create=True)) as store,
    ):
        out.mkdir(parents=True, exist_ok=True)
        pipeline = Pipeline(store, config, assume_t1c)
        for uid in counted(studies.by_date(), "Analysing studies", progress):
            outcome = pipeline.examine(studies.take(uid), final=True)
            with store.write() as session:
                outcome.record(session, announce=False)
        with store.read() as session:
            patients = list(session.scalars(select(Patient.id)))
        results = []
        for patient_id in counted(patients, "Comparing and reporting", progress):
            reports = {report.exam_id: report for report in issue_reports(store, config, patient_id)}
            with store.read() as session:
                for exam in session.scalars(
                    select(Exam).filter_by(patient_id=patient_id).order_by(Exam.date, Exam.time)
                ):
                    report = reports.get(exam.id)
                    results.append(report.result if report else result_json(exam))
                    _publish(results[-1], store.study_folder(exam.study_uid) / report.folder if report else None, out)
        return results


def folder_name(result: dict[str, Any]) -> str:
    uid = result["study_uid"]
    return f"{result['study_date'] or 'undated'}_{uid if re.fullmatch(r'[0-9][0-9.]{0,63}', uid) else opaque(uid)}"


def _publish(result: dict[str, Any], files: Path | None, out: Path) -> None:
    folder = out / folder_name(result)
    folder.mkdir(exist_ok=True)
    for name in RESULT_FILES:
        (folder / name).unlink(missing_ok=True)  # An earlier run's SEG must not outlive its result.
        if files and (files / name).exists():
            shutil.copyfile(files / name, folder / name)
    (folder / "result.json").write_text(json.dumps(result, indent=2) + "\n")
