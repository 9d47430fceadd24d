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
