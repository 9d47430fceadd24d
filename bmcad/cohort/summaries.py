"""Patients' summaries in a folder, so that tables of any size are written with one patient in memory."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from bmcad.cohort.summary import Summary
from bmcad.reporting.page import write_whole

_SUMMARY = TypeAdapter(Summary)


class SummaryFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, patient_id: int) -> bool:
        return self._path(patient_id).exists()

    def read(self, patient_id: int) -> Summary:
        return _read(self._path(patient_id))

    def save(self, patient_id: int, summary: Summary) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_whole(self._path(patient_id), [_SUMMARY.dump_json(summary).decode()])

    def remove(self, patient_id: int) -> None:
        self._path(patient_id).unlink(missing_ok=True)

    def keep_only(self, patient_ids: Collection[int]) -> None:
        for path in list(self.folder.glob("*.json")):
            if int(path.stem) not in patient_ids:
                path.unlink()

    def _path(self, patient_id: int) -> Path:
        return self.folder / f"{patient_id}.json"


class InOrder:
    """The summaries in some folders, by patient ID. Call it for each pass over them."""

    def __init__(self, folders: Collection[Path]) -> None:
        paths = [path for folder in folders for path in folder.glob("*.json")]
        self.paths = [path for *_, path in sorted((*_rank(one), path) for path, one in _present(paths))]

    def __call__(self) -> Iterator[Summary]:
        return (summary for _, summary in _present(self.paths))


def _present(paths: list[Path]) -> Iterator[tuple[Path, Summary]]:
    for path in paths:
        with suppress(FileNotFoundError):  # Another part of the run has removed it.
            yield path, _read(path)


def _read(path: Path) -> Summary:
    return _SUMMARY.validate_json(path.read_bytes())


def _rank(summary: Summary) -> tuple[str, list[str]]:
    return summary.patient["patient_id"], [exam["study_uid"] for exam in summary.exams[:1]]
