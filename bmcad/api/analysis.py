"""Folders of DICOM down the pipeline, with a tracker that lasts as long as the call."""

import json
import os
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bmcad.config import Config, load_config
from bmcad.dicom.files import Instance
from bmcad.dicom.header import Study
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.read_files import studies_in
from bmcad.pipeline.read_radiotherapy import is_radiotherapy, read_radiotherapy
from bmcad.pipeline.record import Outcome, record
from bmcad.pipeline.report import issue_reports
from bmcad.pipeline.track import track
from bmcad.privacy import ignore_header_warnings
from bmcad.progress import Progress, counted, silent
from bmcad.reporting.files import copy_out
from bmcad.reporting.result import ExamResult, result_of
from bmcad.storage import patients
from bmcad.storage.store import Store, opaque

PLAIN_UID = re.compile(r"[0-9][0-9.]{0,63}")

type PathLike = str | os.PathLike[str]


def analyze(
    paths: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    config: PathLike | None = None,
    model: PathLike | None = None,
    assume_t1c: bool = False,
    progress: Progress = silent,
) -> list[ExamResult]:
    """Analyse the studies in some folders or zip files, and compare each patient's exams.

    Returns a result for each study, by patient ID and date. With `out`, each also gets a folder of files there.
    `config` is a TOML file as the node reads it, and `model` takes the place of the one that it names.
    """
    settings = load_config(Path(config)) if config else Config()
    settings = settings.with_model(os.fspath(model)) if model else settings
    listed = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    with (
        _quietly(),
        studies_in(listed, progress) as studies,
        tempfile.TemporaryDirectory(prefix="bmcad-") as scratch,
        closing(Store(Path(scratch), create=True)) as store,
    ):
        if out is not None:
            Path(out).mkdir(parents=True, exist_ok=True)
        pipeline = Pipeline(store, settings, assume_t1c)
        for study_uid in counted(studies.by_date(), "Analysing studies", progress):
            _take_in(pipeline, studies.take(study_uid))
        with store.read() as transaction:
            patient_ids = patients.every(transaction)
        results: list[ExamResult] = []
        for patient_id in counted(patient_ids, "Comparing and reporting", progress):
            if out is None:
                results += _results(store, settings, patient_id)
            else:
                results += _published(store, settings, patient_id, Path(out))
    return sorted(results, key=lambda result: result.patient_id)


def _take_in(pipeline: Pipeline, instances: list[Instance]) -> None:
    """A study of radiotherapy objects alone gets a result only if one of them cannot be read."""
    planning = [one for one in instances if is_radiotherapy(one)]
    radiotherapy = read_radiotherapy(pipeline.store, planning)
    outcome = None
    if any(one.is_mr for one in instances) or not planning:
        outcome = pipeline.examine(instances, final=True)
    elif radiotherapy.failure or not radiotherapy.objects:
        outcome = Outcome(Study.read(planning[0].header), problem=radiotherapy.problem)
    with pipeline.store.write() as transaction:
        radiotherapy.record(transaction)
        if outcome:
            record(transaction, outcome, announce=False)


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        ignore_header_warnings()
        yield


def folder_name(result: ExamResult) -> str:
    uid = result.study_uid
    return f"{result.study_date or 'undated'}_{uid if PLAIN_UID.fullmatch(uid) else opaque(uid)}"


def _results(store: Store, settings: Config, patient_id: int) -> list[ExamResult]:
    with store.read() as transaction:
        course, _ = track(store, transaction, settings.response, patient_id)
    return [result_of(exam, course) for exam in course.history.exams]


def _published(store: Store, settings: Config, patient_id: int, out: Path) -> list[ExamResult]:
    done = issue_reports(store, settings, patient_id, extras=["pdf"])
    assert done
    reports, results = {report.exam_id: report for report in done.issued}, []
    for exam in done.course.history.exams:
        result = result_of(exam, done.course)
        folder = out / folder_name(result)
        folder.mkdir(exist_ok=True)
        report = reports.get(exam.id)
        copy_out(store.study_folder(exam.study_uid) / report.folder if report else None, folder)
        (folder / "result.json").write_text(json.dumps(result.to_dict(), indent=2) + "\n")
        results.append(result)
    return results
