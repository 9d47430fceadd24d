"""Commands that run the node and look after it."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bmcad.cli.common import AsJson, ConfigFile, opened, settings, table, when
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
    state = "running" if found["running"] else "NOT running"
    print(f"bmcad {found['version']} is {state}; {found['disk_free_gb']} GB free")
    print("Studies:", ", ".join(f"{count} {state}" for state, count in found["queue"].items()))
    if found["held_reports"]:
        print(f"Held for release: {number_of(found['held_reports'], 'report')}")
    for problem in found["report_problems"]:
        print(f"A patient's reports cannot be written: {problem}")
    if found["problems"]:
        print()
        table(
            ["Job", "State", "Study", "Reason"],
            ([one[key] for key in ("job", "state", "study_uid", "reason")] for one in found["problems"]),
        )
    print()
    if found["destinations"]:
        rows = ((one["name"], one["pending"], when(one["last_sent_at"]), one["error"]) for one in found["destinations"])
        table(["Destination", "Pending", "Last sent", "Problem"], rows)
    else:
        print("No destination is set, so results are kept and not sent.")


@app.command()
def check(config: ConfigFile) -> None:
    """Check the config, the storage, the model and each destination."""
    from bmcad.service.checks import run_checks

    failed = False
    for name, passed, detail in run_checks(settings(config)):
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
            retry_study(store, study, again)
        else:
            retry_sending(store)
    print("Queued.")


@app.command("backup")
def make_backup(folder: Path, config: ConfigFile) -> None:
    """Copy the data folder into an empty FOLDER, while the node runs."""
    from bmcad.admin.backup import backup

    with opened(config) as (store, _):
        backup(store, folder)
    print(f"Backed up to {folder}")


@app.command("restore")
def restore_backup(folder: Path, config: ConfigFile) -> None:
    """Fill an empty data folder from the backup in FOLDER."""
    from bmcad.admin.backup import restore

    data_dir = settings(config).node.data_dir
    restore(folder, data_dir)
    print(f"Restored to {data_dir}")
