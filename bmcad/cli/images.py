"""Commands that work on files, with no node."""

from pathlib import Path
from typing import Annotated

import typer

from bmcad.cli.common import Device, Model, OptionalConfig, plain, settings, showing_progress, table
from bmcad.reporting.words import number_of

app = typer.Typer()
Paths = Annotated[list[Path], typer.Argument(help="Folders or zip files of DICOM.")]


@app.command()
def analyze(
    paths: Paths,
    out: Annotated[Path, typer.Option(help="Gets a folder for each study.")],
    config: OptionalConfig = None,
    model: Model = None,
    assume_t1c: Annotated[
        bool, typer.Option("--assume-t1c", help="You vouch that this is post-contrast T1 of a brain.")
    ] = False,
) -> None:
    """Analyse and compare any number of patients and exams. Exits with 1 if a study failed or none was analysed."""
    loaded = settings(config, model)
    from bmcad.pipeline import batch

    with showing_progress() as progress:
        results = batch.analyze(paths, out, loaded, assume_t1c, progress)
    for result in results:
        reason = result["response"]["reason"] if result["response"] else ""
        said = (
            f"{result['headline']}. {reason}"
            if "headline" in result
            else f"{result['status'].capitalize()}: {result['reason']}"
        )
        print(f"{out / batch.folder_name(result)}\n  {plain(said).rstrip()}")
    statuses = {result["status"] for result in results}
    raise typer.Exit("failed" in statuses or "analyzed" not in statuses)


@app.command()
def segment(
    image: Annotated[Path, typer.Argument(help="A post-contrast T1 as NIfTI, whole head or skull-stripped.")],
    out: Annotated[Path, typer.Option(help="The mask to write: a label for each lesion, on the same grid.")],
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Segment one NIfTI image."""
    from bmcad.pipeline.inspection import segment_file

    with showing_progress() as progress:
        lesions, warning = segment_file(image, out, model or "default", device, progress)
    if warning:
        typer.echo(f"Warning: {warning}", err=True)
    rows = (
        (n, f"{one.size.long_axis_mm:.1f}", f"{one.size.volume_mm3:.0f}", f"{one.confidence:.3f}", one.surface)
        for n, one in enumerate(lesions, 1)
    )
    if lesions:
        table(["Label", "Long axis, mm", "Volume, mm3", "Confidence", "Lies on"], rows)
    print(f"{number_of(len(lesions), 'enhancing lesion') if lesions else 'No enhancing lesion'} found; wrote {out}")


@app.command()
def inspect(paths: Paths, config: OptionalConfig = None) -> None:
    """List each series with the verdict on it, and the reason."""
    loaded = settings(config)
    from bmcad.pipeline.inspection import inspect_studies

    with showing_progress() as progress:
        studies = list(inspect_studies(paths, loaded, progress))
    for study, rows in studies:
        print(f"\nStudy {plain(study.uid)} of {study.date or 'no date'}")
        table(["Series", "Description", "Images", "Verdict", "Reason"], rows)
