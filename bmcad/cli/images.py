"""Commands that work on files, with no node."""

from dataclasses import astuple
from pathlib import Path
from typing import Annotated

import typer

from bmcad.cli.common import Device, Model, OptionalConfig, plain, settings, showing_progress, table
from bmcad.errors import BmcadError
from bmcad.reporting.words import number_of

app = typer.Typer()
Paths = Annotated[list[Path], typer.Argument(help="Folders or zip files of DICOM.")]


@app.command("analyze")
def analyze_files(
    paths: Paths,
    out: Annotated[Path, typer.Option(help="Gets a folder for each study.")],
    config: OptionalConfig = None,
    model: Model = None,
    assume_t1c: Annotated[
        bool, typer.Option("--assume-t1c", help="You vouch that this is post-contrast T1 of a brain.")
    ] = False,
) -> None:
    """Analyse and compare any number of patients and exams. Exits with 1 if a study failed or none was analysed."""
    from bmcad.api.analysis import analyze, folder_name

    with showing_progress() as progress:
        results = analyze(paths, out, config=config, model=model, assume_t1c=assume_t1c, progress=progress)
    for result in results:
        said = f"{result.status.capitalize()}: {result.reason}" if result.reason else f"{result.headline}."
        reason = f" {result.response.reason}" if result.response else ""
        print(f"{out / folder_name(result)}\n  {plain(said + reason)}")
    statuses = {result.status for result in results}
    raise typer.Exit("failed" in statuses or "analyzed" not in statuses)


@app.command()
def segment(
    image: Annotated[Path, typer.Argument(help="A post-contrast T1 as NIfTI, whole head or skull-stripped.")],
    out: Annotated[Path, typer.Option(help="The mask to write: a label for each lesion, on the same grid.")],
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Segment one NIfTI image."""
    from bmcad.api.segmentation import Segmenter
    from bmcad.imaging.nifti import NiftiFile
    from bmcad.imaging.volume import Volume

    if out.exists() and image.exists() and out.samefile(image):
        raise BmcadError("--out is the image itself; choose another name")
    with showing_progress() as progress:
        progress("Segmenting", 0, 1)
        found = Segmenter(model or "default", device)(image)
        NiftiFile(image).write_mask(Volume.from_itk(found.labels).voxels, out)
        progress("Segmenting", 1, 1)
    if found.doubt:
        typer.echo(f"Warning: {found.doubt}", err=True)
    lesions = found.lesions
    rows = (
        (one.label, f"{one.long_axis_mm:.1f}", f"{one.volume_mm3:.0f}", f"{one.confidence:.3f}", one.surface)
        for one in lesions
    )
    if lesions:
        table(["Label", "Long axis, mm", "Volume, mm3", "Confidence", "Lies on"], rows)
    print(f"{number_of(len(lesions), 'enhancing lesion') if lesions else 'No enhancing lesion'} found; wrote {out}")


@app.command()
def inspect(paths: Paths, config: OptionalConfig = None) -> None:
    """List each series with the verdict on it, and the reason."""
    loaded = settings(config)
    from bmcad.api.inspection import inspect_studies

    with showing_progress() as progress:
        studies = list(inspect_studies(paths, loaded, progress))
    for study, verdicts in studies:
        print(f"\nStudy {plain(study.uid)} of {study.date or 'no date'}")
        table(["Series", "Description", "Images", "Verdict", "Reason"], map(astuple, verdicts))
