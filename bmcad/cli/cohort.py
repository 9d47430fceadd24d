"""Commands that take a cohort from its files to its tables, with no node."""

import secrets
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from bmcad.cli.common import (
    Dates,
    Labels,
    Model,
    OptionalConfig,
    label_numbers,
    operator,
    plain,
    settings,
    showing_progress,
)
from bmcad.errors import BmcadError

app = typer.Typer()
OnePart = Annotated[str | None, typer.Option("--part", metavar="3/16", help="Only this share of the patients.")]
ASSUME_T1C = (
    "You vouch that this is post-contrast T1: no series is refused for its header, its weighting or its contrast. "
    "It must still be a sound stack that covers a brain."
)
REVIEW_MINUTES = 30 * 24 * 60


@app.command()
def analyze(
    paths: Annotated[list[Path], typer.Argument(help="Folders or zip files of DICOM, or CSV tables of NIfTI files.")],
    out: Annotated[Path, typer.Option(help="Gets the tables, the report and each study's folder. Run again to go on.")],
    config: OptionalConfig = None,
    model: Model = None,
    assume_t1c: Annotated[bool, typer.Option("--assume-t1c", help=ASSUME_T1C)] = False,
    treatments: Annotated[Path | None, typer.Option(help="A CSV table of treatments.")] = None,
    labels: Labels = "",
    dates: Dates = None,
    jobs: Annotated[int, typer.Option(min=1, max=256, help="Patients at once. Each takes about 2 GB.")] = 1,
    part: OnePart = None,
) -> None:
    """Analyse and compare any number of patients and exams. Exits with 1 if any failed or none was analysed."""
    from bmcad.batch.folder import Part
    from bmcad.batch.intake import Options
    from bmcad.batch.publish import folder_name
    from bmcad.batch.run import Run

    loaded = settings(config)
    options = Options(loaded.with_model(model) if model else loaded, assume_t1c, label_numbers(labels))
    run = Run(paths, out, options, treatments, dates, jobs, Part.parse(part) if part else None)
    statuses: set[str] = set()
    with showing_progress() as progress:
        for finished in run.patients(progress):
            for result in finished.results:
                said = f"{result.status.capitalize()}: {result.reason}" if result.reason else f"{result.headline}."
                reason = f" {result.response.reason}" if result.response else ""
                print(f"{out / folder_name(result)}\n  {plain(said + reason)}", flush=True)
                statuses.add(result.status)
            for problem in finished.problems:
                typer.echo(f"Error: {plain(problem)}", err=True)
                statuses.add("failed")
    typer.echo(f"Wrote patients.csv, exams.csv, lesions.csv and report.html in {out}", err=True)
    is_an_empty_part = part is not None and not statuses
    raise typer.Exit("failed" in statuses or not ("analyzed" in statuses or is_an_empty_part))


@app.command()
def review(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `analyze` has written.")],
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Else any that is free.")] = None,
    part: OnePart = None,
) -> None:
    """Open the console on a folder of results, on loopback. Corrections that you send there update its tables."""
    from bmcad.admin import users
    from bmcad.batch.amending import amend_until
    from bmcad.batch.folder import Part, ResultFolder, parts_in
    from bmcad.config import Console
    from bmcad.console.app import create_app
    from bmcad.service.logs import start_logging
    from bmcad.service.web import serve_http
    from bmcad.simulation.pacs import free_port

    count = parts_in(out)
    if count and count > 1 and not part:
        raise BmcadError(f"{out} was analysed in {count} parts; review each in turn, with --part N/{count}")
    folder = ResultFolder(out, Part.parse(part) if part else Part())
    if (reporting := folder.read_settings()) is None:
        raise BmcadError(f"{out} holds no results{' of that part' if count else ''}; run `bmcad analyze` first")
    start_logging()
    console = Console(port=port or free_port(), session_minutes=REVIEW_MINUTES)
    stop, password = threading.Event(), secrets.token_urlsafe(12)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with folder.claimed() as store:
        name = users.own_account(store, operator(), password)
        pages = create_app(store, reporting.config.model_copy(update={"console": console}), accepts_links=True)
        server = serve_http(console, pages, lambda: None)
        token = users.log_in(store, name, password, REVIEW_MINUTES)
        print(f"Open http://{console.host}:{console.port}/login?token={token}")
        print(f"or log in as {name}, with the password {password}. Both last until you press Ctrl-C.", flush=True)
        amend_until(stop, store, reporting, folder)
        server.stop()
