"""The command that scores a model."""

import json
import tempfile
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bmcad.cli.common import AsJson, Dates, Device, Labels, Model, label_numbers, plain, showing_progress, table
from bmcad.errors import BmcadError
from bmcad.reporting.words import number_of

if TYPE_CHECKING:
    from bmcad.training.labelled import LabelledScan

app = typer.Typer()
Structures = Annotated[
    str | None, typer.Option(help="For DICOM: a regular expression for the structures that are lesions.")
]


@app.command()
def evaluate(
    data: Annotated[list[Path], typer.Argument(help="Folders or zip files of labelled scans, or tables with masks.")],
    model: Model = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, typer.Option(help="Save a page here with a picture of each mistake.")] = None,
    froc: Annotated[Path | None, typer.Option(help="Save the FROC plot here, as PNG.")] = None,
    reliability: Annotated[
        Path | None, typer.Option(help="Save the plot of confidence against truth here, as PNG.")
    ] = None,
    calibrate: Annotated[
        Path | None, typer.Option(help="Choose the threshold on these scans, and save the model with it here.")
    ] = None,
    false_positives: Annotated[
        float | None, typer.Option(min=0, max=100, help="For --calibrate: how many a scan to allow; else 0.4.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="Score only this case; may be repeated.")] = None,
    simulate: Annotated[
        int, typer.Option(min=0, help="Score this many simulated lesions a scan, in place of the real ones.")
    ] = 0,
    structures: Structures = None,
    labels: Labels = "",
    dates: Dates = None,
    device: Device = "auto",
) -> None:
    """Score a model on labelled scans."""
    from bmcad.cohort.sheet import is_table
    from bmcad.config import Analysis, Config
    from bmcad.pipeline.examine import Pipeline
    from bmcad.progress import counted
    from bmcad.reporting.page import DOTS_PER_INCH
    from bmcad.segmentation.catalogue import model_folder
    from bmcad.storage.store import Store
    from bmcad.training import calibration, plots
    from bmcad.training.categories import Categories
    from bmcad.training.datasets import scans_in_table, unzipped
    from bmcad.training.evaluate import Observer, figures_of, score_scans
    from bmcad.training.report import Mistakes, write_report

    name = model or "default"
    for file in filter(None, (report, froc, reliability)):
        if file.is_dir() or not file.parent.is_dir():
            raise BmcadError(f"{file} cannot be written; name a file in a folder that exists")
    if calibrate:
        if simulate:
            raise BmcadError("a threshold is chosen on real lesions; leave out --simulate")
        calibration.check_can_calibrate(model_folder(name), calibrate)
    with tempfile.TemporaryDirectory(prefix="bmcad-") as scratch, showing_progress() as progress:
        scans: list[LabelledScan] = []
        for path in data:
            if is_table(path):
                scans += scans_in_table(path, label_numbers(labels), dates)
            else:
                scans += scans_in(unzipped(path, Path(scratch)) if path.suffix.lower() == ".zip" else path, structures)
        if missing := set(only or ()) - {scan.name for scan in scans}:
            raise BmcadError(f"{', '.join(map(str, data))} has no case named {', '.join(sorted(missing))}")
        scans = [scan for scan in scans if not only or scan.name in only]
        with closing(Store(Path(scratch, "tracker"), create=True)) as store:
            pipeline = Pipeline(store, Config(analysis=Analysis(model=name, device=device)))
            loaded, masker = pipeline.model, pipeline.chooser.masker
            categories, mistakes = Categories([] if simulate else scans, pipeline), Mistakes()
            observers: list[Observer] = [categories, mistakes] if report else [categories]
            scores = score_scans(counted(scans, "Scoring", progress), loaded, masker, simulate, observers)
            figures = figures_of(scores, loaded, bool(simulate)) | {"categories": categories.figures()}
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        show_figures(figures)
    for picture, draw in ((froc, plots.froc), (reliability, plots.reliability)):
        if picture:
            draw(figures).savefig(picture, dpi=DOTS_PER_INCH)
    if report:
        write_report(figures, mistakes, report)
    if calibrate:
        budget = calibration.FALSE_POSITIVES_PER_SCAN if false_positives is None else false_positives
        point = calibration.operating_point(scores, budget)
        calibration.save_with_point(model_folder(name), point, calibrate)
        typer.echo(f"The figures above are at the threshold {loaded.point.keep_logit:g}.", err=True)
        typer.echo(f"Chose {point.keep_logit:g}. Score it on other patients with --model {calibrate}", err=True)


def scans_in(folder: Path, structures: str | None) -> list[LabelledScan]:
    """Says on standard error which structures are taken for lesions, and which are left."""
    from bmcad.training.datasets import find_scans

    scans = find_scans(folder, structures)
    cases: dict[tuple[tuple[str, str | None], ...], list[str]] = {}
    for scan in scans:
        cases.setdefault(scan.structures, []).append(scan.name)
    for verdicts, names in cases.items():
        if verdicts:
            taken = ", ".join(name for name, reason in verdicts if reason is None) or "nothing"
            left = ", ".join(f"{name} ({reason})" for name, reason in verdicts if reason) or "nothing"
            which = names[0] if len(names) == 1 else f"{len(names)} cases in {folder}"
            typer.echo(plain(f"{which}: took {taken}; left {left}"), err=True)
    return scans


def show_figures(figures: dict[str, Any]) -> None:
    from bmcad.training.report import rows_of

    nouns = {
        "patients": "patient",
        "scans": "scan",
        "lesions": "simulated lesion" if figures["simulated"] else "lesion",
    }
    print(f"Model {figures['model']}:", ", ".join(number_of(figures[key], noun) for key, noun in nouns.items()))
    table(["Measure", "Value", "95% interval"], rows_of(figures))
