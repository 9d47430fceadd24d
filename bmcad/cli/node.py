"""Commands that run the node and look after it."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bmcad.cli.common import AsJson, ConfigFile, make_new_files_private, opened, operator, settings, showing_progress
from bmcad.cli.status import show_jobs, show_status, show_turned_away
from bmcad.errors import BmcadError
from bmcad.reporting.words import number_of

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Where to save what comes back.")] = Path("bmcad-demo"),
    console: Annotated[
        bool, typer.Option("--console", help="Add more patients, and leave the web console running.")
    ] = False,
) -> None:
    """Run the whole loop on loopback with a generated patient."""
    from bmcad.cli.demo import run_demo

    run_demo(out, console)


@app.command()
def serve(config: ConfigFile) -> None:
    """Run the DICOM node."""
    from bmcad.console.app import create_app
    from bmcad.service import daemon, logs

    loaded = settings(config)
    logs.start_logging()
    daemon.serve(loaded, create_app)


@app.command()
def status(config: ConfigFile, as_json: AsJson = False) -> None:
    """Show the queue, the failures and each destination."""
    from bmcad.admin.status import node_status

    with opened(config) as (store, loaded):
        found = node_status(store, loaded)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    show_status(found)


@app.command()
def find(
    name: Annotated[str, typer.Argument(help="A study UID, accession number or patient ID.")], config: ConfigFile
) -> None:
    """Say what became of a study: its job, and any of its objects that were dropped or refused."""
    from bmcad.admin import status as node

    with opened(config) as (store, _):
        jobs, turned_away = node.find(store, name.strip())
    if not (name.strip() and (jobs or turned_away)):
        raise BmcadError("nothing of that study UID, accession number or patient ID has reached the node")
    show_jobs(jobs)
    show_turned_away(turned_away)


@app.command()
def check(
    config: ConfigFile,
    deep: Annotated[bool, typer.Option("--deep", help="Also verify every index and every stored file.")] = False,
) -> None:
    """Check the config, the storage, the database, the model and each destination."""
    from bmcad.service.checks import run_checks

    failed = False
    with showing_progress() as progress:
        for name, passed, detail in run_checks(settings(config), deep, progress):
            print(f"{'ok  ' if passed else 'FAIL'}  {name}: {detail}", flush=True)
            failed |= not passed
    raise typer.Exit(failed)


@app.command()
def retry(
    config: ConfigFile,
    study: Annotated[
        str | None, typer.Argument(help="A job number or study UID. Without one, sending is retried now.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Analyse it afresh, though it has a result.")] = False,
) -> None:
    """Put a study back in the queue, or retry sending."""
    from bmcad.admin.queue import retry_sending, retry_study

    with opened(config) as (store, _):
        if study:
            retry_study(store, study, operator(), again)
        else:
            retry_sending(store)
    print("Queued.")


@app.command()
def give_up(
    config: ConfigFile,
    deliveries: Annotated[
        list[int] | None, typer.Argument(min=1, max=10**17, help="Numbers from `bmcad status`.")
    ] = None,
    destination: Annotated[str | None, typer.Option(help="All that wait for this destination.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Try them again after all.")] = False,
) -> None:
    """Stop trying to deliver objects that a destination will never take."""
    from bmcad.admin import queue

    with opened(config) as (store, _):
        count = queue.give_up(store, deliveries or [], destination, operator(), undo)
    print(f"{'Queued' if undo else 'Gave up'} {number_of(count, 'delivery', 'deliveries')}.")


@app.command("audit")
def export_audit_trail(config: ConfigFile, out: Annotated[Path, typer.Option(help="The CSV file to write.")]) -> None:
    """Export the audit trail."""
    from bmcad.admin.audit_export import export_audit
    from bmcad.storage.audit import Filters

    make_new_files_private()
    with opened(config) as (store, _), out.open("w", encoding="utf-8", newline="") as file:
        file.writelines(export_audit(store, Filters(), operator()))
    print(f"Wrote {out}")


@app.command("backup")
def make_backup(folder: Path, config: ConfigFile) -> None:
    """Copy the data folder into an empty FOLDER, while the node runs."""
    from bmcad.admin.backup import backup
    from bmcad.storage import audit

    with opened(config) as (store, _):
        backup(store, folder)
        audit.note(store, operator(), audit.Action.EXPORT, "a backup")
    print(f"Backed up to {folder}")


@app.command("restore")
def restore_backup(folder: Path, config: ConfigFile) -> None:
    """Fill an empty data folder from the backup in FOLDER."""
    from bmcad.admin.backup import restore

    data_dir = settings(config).node.data_dir
    restore(folder, data_dir)
    print(f"Restored to {data_dir}")
