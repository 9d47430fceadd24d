"""Commands on the tracker's patients."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bmcad.cli.common import (
    ConfigFile,
    PatientName,
    make_new_files_private,
    opened,
    opened_patient,
    operator,
    plain,
    showing_progress,
    table,
)
from bmcad.errors import BmcadError
from bmcad.reporting.words import number_of, when

if TYPE_CHECKING:
    from bmcad.storage.store import Store
    from bmcad.tracking.course import Course

app = typer.Typer()
PLOT_PIXELS = (900, 480)


def show_course(course: Course) -> None:
    from bmcad.reporting import lesion_words, narrative, plan_table
    from bmcad.tracking.standing import remark_on, state_of

    findings = list(course.findings.values())
    latest = {lesion.number: lesion for one in findings for lesion in one.lesions}
    cells = [
        {lesion.number: f"{lesion_words.size(lesion)}, {one.emphasis(lesion)}" for lesion in one.lesions}
        for one in findings
    ]
    if latest:
        table(
            ["Lesion", "Place", *(str(one.date) for one in findings), "Treatment"],
            (
                [
                    number,
                    lesion_words.location(lesion),
                    *(cell.get(number) for cell in cells),
                    "; ".join(map(lesion_words.treatment, lesion.treatments)),
                ]
                for number, lesion in sorted(latest.items())
            ),
        )
    if course.plans:
        print()
        table(plan_table.TITLES, map(plan_table.row_of, course.plans))
    for exam in course.history.exams:
        one = course.findings.get(exam.id)
        lines = (
            [narrative.headline(one), *narrative.reasons(one)]
            if one
            else [f"{exam.status.capitalize()}: {exam.reason}"]
        )
        print(f"\n{exam.date}  " + plain("\n            ".join(lines)))
    for one_like in course.history.lookalikes:
        own, other = course.history.patient.id, one_like.patient
        print(plain(f"\nThe record with the ID {other.external_id} may be this patient's: {one_like.difference}."))
        print(f"Say which with `bmcad join record:{own} record:{other.id}`, or with `bmcad separate`.")
    if decisions := course.history.decisions:
        print()
        rows = (
            (
                one.id,
                one.summary,
                one.author,
                when(one.made_at),
                when(one.sent_at),
                state_of(one, course),
                remark_on(one, course),
            )
            for one in decisions
        )
        table(["Decision", "What", "Who", "When", "Sent", "State", "Remark"], rows)


@app.command()
def show(
    patient: PatientName,
    config: ConfigFile,
    plot: Annotated[Path | None, typer.Option(help="Save the curve of the sum here, as PNG.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="As it would be once the draft is sent.")] = False,
) -> None:
    """Show a patient's course as a table and a plot."""
    from bmcad.reporting.pictures.curve import draw_curve
    from bmcad.storage import audit
    from bmcad.storage.history import read_course

    with opened_patient(config, patient) as (store, loaded, patient_id):
        course = read_course(store, loaded.response, patient_id, draft)
        audit.note(store, operator(), audit.Action.VIEW, "course", patient_id)
    show_course(course)
    if plot:
        draw_curve(course.findings[course.exam_named(None)], *PLOT_PIXELS).save(plot, "PNG")


@app.command()
def export(
    config: ConfigFile,
    out: Annotated[
        Path, typer.Option(help="A folder, for three tables and a report; or one file ending in .csv or .json.")
    ],
    patients: Annotated[list[str] | None, typer.Argument(help="Patient IDs; without any, every patient.")] = None,
) -> None:
    """Export a patient or a cohort."""
    from bmcad.cohort.export import write_csv, write_folder, write_json
    from bmcad.progress import counted
    from bmcad.storage import audit
    from bmcad.storage.history import read_course
    from bmcad.storage.patients import every, named

    write = {".csv": write_csv, ".json": write_json}.get(out.suffix.lower())
    if write is None and out.suffix and not out.is_dir():
        raise BmcadError(f"{out} must be a folder, or end in .csv or .json")
    make_new_files_private()
    with opened(config) as (store, loaded), showing_progress() as progress:
        with store.read() as transaction:
            keys = [named(transaction, name) for name in patients] if patients else every(transaction)
        for key in keys if patients else [None]:
            audit.note(store, operator(), audit.Action.EXPORT, "results" if key else "every patient's results", key)
        courses = (read_course(store, loaded.response, key) for key in counted(keys, "Exporting", progress))
        if write is None:
            write_folder(store, courses, out)
        else:
            with out.open("w", encoding="utf-8", newline="") as file:
                write(courses, file)
    print(f"Wrote {out}")


@app.command()
def export_dataset(config: ConfigFile, out: Annotated[Path, typer.Option(help="An empty folder.")]) -> None:
    """Export the exams that readers have corrected, as data for `bmcad train`."""
    from bmcad.cohort import dataset
    from bmcad.storage import audit

    make_new_files_private()
    with opened(config) as (store, loaded), showing_progress() as progress:
        count = dataset.export_dataset(store, loaded, out, progress)
        audit.note(store, operator(), audit.Action.EXPORT, f"{number_of(count, 'exam')} to train on")
    print(
        f"Wrote {number_of(count, 'case')} to {out}" if count else "No reader has corrected an exam; nothing written."
    )


@app.command("release")
def release_held(patient: PatientName, config: ConfigFile) -> None:
    """Print a patient's held results, and send them. On a terminal it asks first."""
    from bmcad.review.sign_off import held_reports, release

    with opened_patient(config, patient) as (store, _, patient_id):
        with store.read() as transaction:
            held = held_reports(transaction, patient_id)
        for result in (report.result for report in held):
            print(plain(f"{result['study_date']}  {result['reason'] or result['headline']}"))
        if held and sys.stdin.isatty():
            typer.confirm("Release these?", abort=True)
        released, _ = release(store, patient_id, operator(), [report.id for report in held])
    print(f"Released {number_of(released, 'report')}.")


@app.command("join")
def join_patients(first: PatientName, second: PatientName, config: ConfigFile) -> None:
    """Say that two records are one patient's, so that their exams are compared."""
    from bmcad.review.identity import join_records

    with opened(config) as (store, _):
        join_records(store, *_records_named(store, first, second), operator())
    print("Joined. The node amends each report that this changes.")


@app.command("separate")
def separate_patients(first: PatientName, second: PatientName, config: ConfigFile) -> None:
    """Say that two records are two patients'. It also undoes a join."""
    from bmcad.review.identity import separate_records

    with opened(config) as (store, _):
        separate_records(store, *_records_named(store, first, second), operator())
    print("Separate. The node amends each report that this changes.")


def _records_named(store: Store, first: str, second: str) -> tuple[int, int]:
    from bmcad.storage.patients import named

    with store.read() as transaction:
        return named(transaction, first, follow_joins=False), named(transaction, second, follow_joins=False)


@app.command("erase")
def erase_patient(
    patient: PatientName, config: ConfigFile, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Remove everything about a patient from the data folder, for good."""
    from bmcad.admin.erase import erase

    with opened(config) as (store, _):
        if not yes:
            typer.confirm("This cannot be undone. Erase the patient?", abort=True)
        erased = number_of(erase(store, patient, operator()), "study", "studies")
    print(f"Erased {erased}. Backups, exports and the PACS still hold their own copies.")
