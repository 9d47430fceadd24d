"""A folder of results, and what a run keeps inside it."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from bmcad.cohort.export import write_cohort
from bmcad.cohort.summaries import SummaryFolder
from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.rano.criteria import Criteria
from bmcad.reporting.page import write_whole
from bmcad.reporting.words import number_of
from bmcad.storage.encoding import from_json, to_json
from bmcad.storage.store import LOCK, Store, opaque

STATE = ".bmcad"
MOST_PARTS = 10_000


@dataclass(frozen=True)
class Part:
    """A share of the patients. Each has a tracker of its own, since SQLite cannot be shared between machines."""

    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> Part:
        match = re.fullmatch(r"\s*(\d{1,5})\s*/\s*(\d{1,5})\s*", text)
        if not (match and 1 <= int(match[1]) <= int(match[2]) <= MOST_PARTS):
            raise BmcadError(f"the part is {text!r}; write it as 3/16, counting from 1")
        return cls(int(match[1]), int(match[2]))

    def holds(self, patient: str) -> bool:
        """A patient stays in their part when others are added."""
        return int(opaque(patient), 16) % self.count == self.number - 1


@dataclass(frozen=True)
class Reporting:
    """The settings that reports depend on. Nothing is sent, so a destination only names kinds of object to write."""

    criteria: Criteria
    kinds: tuple[str, ...]

    @classmethod
    def of(cls, config: Config) -> Reporting:
        kinds = {"pdf", *(kind for destination in config.destinations for kind in destination.objects)}
        return cls(config.response, tuple(sorted(kinds)))

    @property
    def config(self) -> Config:
        return Config(response=self.criteria)


@dataclass(frozen=True)
class ResultFolder:
    out: Path
    part: Part

    @property
    def tracker(self) -> Path:
        return self.out / STATE / f"part-{self.part.number}-of-{self.part.count}"

    @property
    def summaries(self) -> SummaryFolder:
        return SummaryFolder(self.tracker / "summaries")

    @contextmanager
    def claimed(self) -> Iterator[Store]:
        """This part's tracker, made if need be, for this process and those that it starts."""
        if (count := parts_in(self.out)) and count != self.part.count:
            advice = f"give --part N/{count}" if count != 1 else "leave out --part"
            raise BmcadError(f"{self.out} was begun in {number_of(count, 'part')}; {advice}, or choose another folder")
        self.tracker.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.tracker / LOCK).acquire(timeout=1)
        except filelock.Timeout as error:
            raise BmcadError(f"another bmcad is analysing or reviewing {self.out}; stop it first") from error
        with lock, closing(Store(self.tracker, create=True)) as store:
            yield store

    def read_settings(self) -> Reporting | None:
        """What the reports here were written with."""
        path = self.tracker / "settings.json"
        return from_json(Reporting, json.loads(path.read_bytes())) if path.exists() else None

    def save_settings(self, settings: Reporting) -> None:
        write_whole(self.tracker / "settings.json", [json.dumps(to_json(settings))])

    def gather(self, with_report: bool) -> None:
        """Write the tables of all parts. One does so at a time, so the last to finish writes them whole."""
        with filelock.FileLock(self.out / STATE / "tables.lock"):
            write_cohort(list(self.out.glob(f"{STATE}/part-*/summaries")), self.out, with_report)


def parts_in(out: Path) -> int | None:
    """None for a folder that no run has used."""
    return next((int(path.name.rpartition("-")[2]) for path in out.glob(f"{STATE}/part-*-of-*")), None)
