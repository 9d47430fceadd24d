"""Folders of DICOM and tables of NIfTI files, down the pipeline."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from bmcad.batch.intake import Options
from bmcad.batch.run import Run
from bmcad.cohort.sheet import DateOrder
from bmcad.config import Config, load_config
from bmcad.privacy import ignore_header_warnings
from bmcad.progress import Progress, silent
from bmcad.reporting.result import ExamResult

type PathLike = str | os.PathLike[str]


def analyze(
    paths: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    config: PathLike | None = None,
    model: PathLike | None = None,
    assume_t1c: bool = False,
    treatments: PathLike | None = None,
    labels: Sequence[int] = (),
    dates: DateOrder | None = None,
    jobs: int = 1,
    progress: Progress = silent,
) -> list[ExamResult]:
    """Analyse the studies in some folders, zip files or tables, and compare each patient's exams.

    Returns a result for each study, by patient ID and date. With `out`, each also gets a folder of files there,
    beside the cohort's tables and report. `config` is a TOML file as the node reads it, and `model` takes the place
    of the one that it names. What goes wrong with a patient, and not with one exam, is a warning.
    """
    listed = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    settings = load_config(Path(config)) if config else Config()
    options = Options(settings.with_model(os.fspath(model)) if model else settings, assume_t1c, labels)
    run = Run(
        listed, None if out is None else Path(out), options, Path(treatments) if treatments else None, dates, jobs
    )
    with warnings.catch_warnings():
        ignore_header_warnings()
        finished = list(run.patients(progress))
    for problem in (problem for one in finished for problem in one.problems):
        warnings.warn(f"bmcad: {problem}", stacklevel=2)
    return sorted((result for one in finished for result in one.results), key=lambda result: result.patient_id)
