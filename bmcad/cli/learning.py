"""Commands that train and score models."""

import json
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bmcad.cli.common import AsJson, Device, Model, plain, showing_progress, table
from bmcad.errors import BmcadError
from bmcad.reporting.words import number_of

if TYPE_CHECKING:
    from bmcad.training.labelled import LabelledScan

app = typer.Typer()
Data = Annotated[
    list[Path],
    typer.Argument(help="Folders of labelled scans: NIfTI (BraTS or nnU-Net layout), or DICOM with SEG or RTSTRUCT."),
]
Structures = Annotated[
    str | None, typer.Option(help="For DICOM: a regular expression for the structures that are lesions.")
]


@app.command()
def train(
    data: Data,
    recipe: Annotated[str, typer.Option(help="fine-tune for your own patients; default to start from nothing.")],
    out: Annotated[Path, typer.Option(help="The model's folder. Run the same command again to resume.")],
    validation: Annotated[
        list[Path] | None,
        typer.Option(help="Choose the threshold on this folder, and not on a share of DATA; may be repeated."),
    ] = None,
    test: Annotated[
        list[Path] | None, typer.Option(help="Score on this folder, and not on a share of DATA; may be repeated.")
    ] = None,
    test_share: Annotated[
        float, typer.Option(min=0, max=0.5, help="Without --test: the share of patients kept for the final figures.")
    ] = 0.15,
    start: Annotated[str | None, typer.Option(help="For fine-tune and cascade: the model to start from.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Instead of the recipe's own number.")] = None,
    batch: Annotated[int | None, typer.Option(min=2, max=256, help="Patches a step, instead of the recipe's.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    pack_only: Annotated[
        bool, typer.Option("--pack-only", help="Stop once the scans are packed, to train on another machine.")
    ] = False,
    structures: Structures = None,
    device: Device = "auto",
) -> None:
    """Train a model, choose its threshold, and score it on patients that it never saw."""
    from bmcad.segmentation.device import pick_device
    from bmcad.training import train as training
    from bmcad.training.recipes import recipe_named
    from bmcad.training.splits import split

    chosen = recipe_named(recipe)
    if start and not chosen.starts_from:
        raise BmcadError(f"the recipe {recipe} starts from nothing; to go on from {start}, use --recipe fine-tune")
    chosen = replace(
        chosen, steps=steps or chosen.steps, batch=batch or chosen.batch, starts_from=start or chosen.starts_from
    )
    given, to_choose, to_score = (
        [_scans_in(one, structures) for one in part or ()] for part in (data, validation, test)
    )
    run = split(given, to_choose, to_score, seed, test_share), chosen, out, seed, pick_device(device)
    with showing_progress() as progress:
        if pack_only:
            work = training.pack_run(*run, progress).folder
            print(f"Packed. Train it anywhere with: python -m bmcad.training.learn {shlex.quote(str(work))}")
            print("Then bring that folder back, and run this command again without --pack-only.")
            return
        figures = training.train(*run, progress)
    if chosen.architecture == "brain-mask":
        table(
            ["Test case", "Dice"],
            [(name, f"{dice:.3f}") for name, dice in (figures or {}).get("brain_dice", {}).items()],
        )
        print(f"To use it, move {out} into a cascade's folder, under the name brain-mask")
        return
    if figures:
        _show(figures)
    print(f"Use it with --model {out}")


@app.command()
def evaluate(
    data: Data,
    model: Model = None,
    as_json: AsJson = False,
    froc: Annotated[Path | None, typer.Option(help="Save the FROC plot here, as PNG.")] = None,
    reliability: Annotated[
        Path | None, typer.Option(help="Save the plot of confidence against truth here, as PNG.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="Score only this case; may be repeated.")] = None,
    simulate: Annotated[
        int, typer.Option(min=0, help="Score this many simulated lesions a scan, in place of the real ones.")
    ] = 0,
    structures: Structures = None,
    device: Device = "auto",
) -> None:
    """Score a model on labelled scans."""
    from bmcad.segmentation.brain import BrainMasker
    from bmcad.segmentation.catalogue import load_model
    from bmcad.segmentation.device import pick_device
    from bmcad.training import evaluate as evaluation
    from bmcad.training.plots import plot_froc, plot_reliability

    scans = [scan for folder in data for scan in _scans_in(folder, structures) if not only or scan.name in only]
    if missing := set(only or ()) - {scan.name for scan in scans}:
        raise BmcadError(f"{', '.join(map(str, data))} has no case named {', '.join(sorted(missing))}")
    chosen = pick_device(device)
    with showing_progress() as progress:
        figures = evaluation.evaluate(
            scans, load_model(model or "default", chosen), BrainMasker(chosen), progress, simulate
        )
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        _show(figures)
    if froc:
        plot_froc(figures, froc)
    if reliability:
        plot_reliability(figures, reliability)


def _scans_in(folder: Path, structures: str | None) -> list[LabelledScan]:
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


def _show(figures: dict[str, Any]) -> None:
    def cells(measure: dict[str, Any]) -> tuple[str, str]:
        interval = "{:.3f} to {:.3f}".format(*measure["ci95"]) if measure["ci95"] else ""
        return "not defined" if measure["value"] is None else f"{measure['value']:.3f}", interval

    nouns = {
        "patients": "patient",
        "scans": "scan",
        "lesions": "simulated lesion" if figures["simulated"] else "lesion",
    }
    print(f"Model {figures['model']}:", ", ".join(number_of(figures[key], noun) for key, noun in nouns.items()))
    rows = [
        (f"Sensitivity, {name} ({one['found']} of {one['n']})", *cells(one))
        for name, one in (figures["sensitivity"] | figures["sensitivity_by_volume"]).items()
    ]
    rows += [
        (name.replace("_", " ").capitalize(), *cells(one))
        for name, one in figures.items()
        if isinstance(one, dict) and "value" in one
    ]
    table(["Measure", "Value", "95% interval"], rows)
