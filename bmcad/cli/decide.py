"""A reader's decisions, as commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bmcad.cli.common import ConfigFile, PatientName, opened_patient, operator, plain
from bmcad.cli.records import show_course
from bmcad.rano.model import ClinicalState, Steroids, Therapy
from bmcad.reporting.words import number_of

if TYPE_CHECKING:
    from bmcad.review.reader import Reader
    from bmcad.tracking.decisions import Proposal

app = typer.Typer(help="Correct a patient's course. Decisions gather in a draft until `send`.", no_args_is_help=True)
ExamName = Annotated[
    str | None, typer.Option("--exam", help="Its date, accession number or study UID; else the latest.")
]
Dose = Annotated[float | None, typer.Option(help="The total dose, in Gy.")]
Fractions = Annotated[int | None, typer.Option(help="The number of fractions.")]


def _exam_named(reader: Reader, name: str | None) -> int:
    """A decision to take out the only exam can still be undone."""
    return reader.course.exam_named(name) if name or reader.course.exams else 0


def _draft(config: Path, patient: str, propose: Callable[[Reader, int], Proposal], exam: str | None = None) -> None:
    from bmcad.review.draft import decide
    from bmcad.storage.history import read_course

    with opened_patient(config, patient) as (store, loaded, patient_id):
        decide(store, loaded, patient_id, operator(), lambda reader: propose(reader, _exam_named(reader, exam)))
        show_course(read_course(store, loaded.response, patient_id, drafts=True))
    print("\nThis is the course with the draft. `bmcad decide send` sends the reports that it changes.")


@app.command()
def reject(
    patient: PatientName,
    lesion: int,
    config: ConfigFile,
    why: Annotated[str, typer.Option(help="What it is instead, such as a vessel.")] = "",
) -> None:
    """It is not a lesion, in any exam: earlier, this one or later."""
    _draft(config, patient, lambda reader, _: reader.reject(lesion, why))


@app.command()
def confirm(patient: PatientName, lesion: int, config: ConfigFile) -> None:
    """It is a real lesion, however small."""
    _draft(config, patient, lambda reader, _: reader.confirm(lesion))


@app.command()
def link(patient: PatientName, first: int, second: int, config: ConfigFile) -> None:
    """Two numbers are one lesion."""
    _draft(config, patient, lambda reader, _: reader.link(first, second))


@app.command()
def unlink(patient: PatientName, lesion: int, config: ConfigFile, exam: ExamName = None) -> None:
    """From this exam on, it is another lesion."""
    _draft(config, patient, lambda reader, key: reader.unlink(lesion, key), exam)


@app.command()
def targets(patient: PatientName, lesions: list[int], config: ConfigFile, exam: ExamName = None) -> None:
    """Choose the targets of the exam's baseline."""
    _draft(config, patient, lambda reader, key: reader.targets(lesions, key), exam)


@app.command()
def baseline(patient: PatientName, config: ConfigFile, exam: ExamName = None) -> None:
    """Make the exam the baseline."""
    _draft(config, patient, lambda reader, key: reader.baseline(key), exam)


@app.command()
def progression(patient: PatientName, config: ConfigFile, exam: ExamName = None) -> None:
    """Confirm the exam's PD, which makes it the next baseline."""
    _draft(config, patient, lambda reader, key: reader.progression(key), exam)


@app.command()
def treatment(
    patient: PatientName,
    therapy: Therapy,
    date: str,
    config: ConfigFile,
    lesion: Annotated[
        list[int] | None,
        typer.Option(
            help="A lesion that was treated; may be repeated. Without any, radiotherapy is of the whole brain."
        ),
    ] = None,
    until: Annotated[str | None, typer.Option(help="The last day of a course of treatment.")] = None,
    dose: Dose = None,
    fractions: Fractions = None,
) -> None:
    """Enter a treatment and its date."""
    from bmcad.review.reader import parse_date

    start, end = parse_date(date), parse_date(until) if until else None
    _draft(config, patient, lambda reader, _: reader.treatment(therapy, start, lesion or [], end, dose, fractions))


@app.command()
def plan(
    patient: PatientName,
    number: Annotated[int, typer.Argument(help="As `bmcad show` lists it.")],
    config: ConfigFile,
    given: Annotated[
        bool | None, typer.Option("--given/--not-given", help="Whether the patient was treated with it.")
    ] = None,
    date: Annotated[str | None, typer.Option(help="The day of its first fraction.")] = None,
    lesion: Annotated[list[int] | None, typer.Option(help="Each lesion that it treats; may be repeated.")] = None,
    dose: Dose = None,
    fractions: Fractions = None,
) -> None:
    """Confirm or correct an imported plan."""
    from bmcad.review.reader import parse_date

    day = parse_date(date) if date else None
    _draft(config, patient, lambda reader, _: reader.plan(number, given, day, lesion or [], dose, fractions))


@app.command()
def steroids(patient: PatientName, dose: Steroids, config: ConfigFile, exam: ExamName = None) -> None:
    """Enter the steroid dose at the exam, against the baseline's."""
    _draft(config, patient, lambda reader, key: reader.steroids(dose, key), exam)


@app.command()
def clinical(patient: PatientName, state: ClinicalState, config: ConfigFile, exam: ExamName = None) -> None:
    """Enter the clinical state at the exam."""
    _draft(config, patient, lambda reader, key: reader.clinical(state, key), exam)


@app.command()
def metastases(patient: PatientName, config: ConfigFile) -> None:
    """Confirm that this patient's lesions are metastases."""
    _draft(config, patient, lambda reader, _: reader.metastases())


@app.command()
def exclude(
    patient: PatientName,
    config: ConfigFile,
    exam: Annotated[str, typer.Option("--exam", help="Its date, accession number or study UID.")],
    why: Annotated[str, typer.Option(help="The reason, for the report that withdraws its findings.")] = "",
) -> None:
    """Take the exam out of the course."""
    _draft(config, patient, lambda reader, key: reader.exclude(key, why), exam)


@app.command()
def undo(patient: PatientName, decision: int, config: ConfigFile) -> None:
    """Take back a decision, by the number that `bmcad show` gives it."""
    _draft(config, patient, lambda reader, _: reader.undo(decision))


@app.command()
def discard(patient: PatientName, config: ConfigFile) -> None:
    """Empty the draft. Its decisions stay in the record, as discarded."""
    from bmcad.review.draft import discard_draft

    with opened_patient(config, patient) as (store, _, patient_id):
        discard_draft(store, patient_id, operator())
    print("The draft is empty.")


@app.command()
def send(patient: PatientName, config: ConfigFile) -> None:
    """Print the draft, and make it count. The node amends each report that it changes."""
    from bmcad.review.draft import draft_of, send_draft

    with opened_patient(config, patient) as (store, loaded, patient_id):
        with store.read() as transaction:
            draft = draft_of(transaction, patient_id)
        for decision in draft:
            print(plain(f"{decision.summary} ({decision.author})"))
        count = send_draft(store, patient_id, operator(), seen=[decision.id for decision in draft])
        when = "now" if store.is_served() else "when it next runs"
    print(f"Sent {number_of(count, 'decision')}. The node amends the reports {when}.")
    if loaded.node.hold_results:
        print("They will be held until `bmcad release`.")
