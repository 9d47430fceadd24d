"""Options and output that several commands share."""

import getpass
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bmcad.errors import BmcadError
from bmcad.memory import reuse_freed_memory
from bmcad.progress import Progress

if TYPE_CHECKING:
    from bmcad.config import Config
    from bmcad.storage.store import Store

ConfigFile = Annotated[Path, typer.Option("--config", help="The node's TOML file.")]
OptionalConfig = Annotated[
    Path | None, typer.Option("--config", help="A TOML file, for the model, series rules and criteria.")
]
Model = Annotated[str | None, typer.Option(help="A shipped model's name, or the path of one.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes a GPU where there is one.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PatientName = Annotated[str, typer.Argument(metavar="PATIENT", help="A patient ID.")]
Labels = Annotated[str, typer.Option(metavar="1,3", help="For a table's masks: the labels that are lesion.")]
Dates = Annotated[
    Literal["day-first", "month-first"] | None, typer.Option(help="How a table's dates such as 01/02/2026 are meant.")
]
LINE_SECONDS = 10
OTHERS_PERMISSIONS = 0o077


def settings(path: Path | None) -> Config:
    from bmcad.config import Config, load_config

    return load_config(path) if path else Config()


@contextmanager
def opened(path: Path) -> Iterator[tuple[Store, Config]]:
    from bmcad.storage.store import Store

    config = settings(path)
    with closing(Store(config.node.data_dir)) as store:
        yield store, config


@contextmanager
def opened_patient(path: Path, name: str) -> Iterator[tuple[Store, Config, int]]:
    from bmcad.storage import patients

    with opened(path) as (store, config):
        with store.read() as transaction:
            patient_id = patients.named(transaction, name)
        yield store, config, patient_id


def label_numbers(text: str) -> list[int]:
    numbers = text.replace(",", " ").split()
    if not all(number.isdecimal() and int(number) for number in numbers):
        raise BmcadError(f"--labels is {text!r}; give numbers over 0, such as 1,3")
    return [int(number) for number in numbers]


def make_new_files_private() -> None:
    os.umask(OTHERS_PERMISSIONS)


def operator() -> str:
    return os.environ.get("SUDO_USER") or getpass.getuser()


def plain(value: object) -> str:
    """Text from DICOM must not reach a terminal as control codes."""
    return "" if value is None else re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(value))


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns, which never cut a UID or a reason short."""
    lines = [list(titles), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Bars on a terminal; elsewhere a line now and then. Both go to standard error."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, TaskID
    from rich.progress import Progress as Bars

    reuse_freed_memory()
    tasks: dict[str, TaskID] = {}
    printed = 0.0

    def show(stage: str, done: int, total: int) -> None:
        nonlocal printed
        if stage not in tasks:
            tasks[stage], printed = bars.add_task(stage, total=total, completed=done), 0
        bars.update(tasks[stage], completed=done)
        if bars.disable and (done == total or time.time() - printed > LINE_SECONDS):
            print(f"{stage}: {done} of {total}", file=sys.stderr, flush=True)
            printed = time.time()

    columns = (*Bars.get_default_columns(), MofNCompleteColumn())
    with Bars(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty()) as bars:
        yield show
