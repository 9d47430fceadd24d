"""Commands that train and score models."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from bmcad.cli.common import AsJson, Model, showing_progress, table
from bmcad.errors import BmcadError
from bmcad.words import number_of

app = typer.Typer()
Data = Annotated[
    Path, typer.Argument(help="Labelled scans: NIfTI (BraTS or nnU-Net layout), or DICOM with SEG or RTSTRUCT.")
]
Structures = Annotated[
    str | None, typer.Option(help="For DICOM: a regular expression for the structures that are lesions.")
]


@app.command()
def train(
    data: Data,
    recipe: Annotated[str, typer.Option(help="fine-tune for your own patients; default to start from nothing.")],
    out: Annotated[Path, typer.Option(help="The model's folder. Run the same command again to resume.")],
    steps: Annotated[int | None, typer.Option(min=1, help="Instead of the recipe's own number.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    test_share: Annotated[
        float, typer.Option(min=0, max=0.5, help="The share of patients kept for the final figures.")
    ] = 0.15,
    structures: Structures = None,
) -> None:
    """Train a model, choose its threshold, and score it on patients that it never saw."""
    from bmcad.segmentation.device import pick_device
    from bmcad.training import train as training
    from bmcad.training.datasets import find_scans
    from bmcad.training.recipes import recipe_named

    chosen = recipe_named(recipe)
    chosen = replace(chosen, steps=steps or chosen.steps)
    with showing_progress() as progress:
        figures = training.train(
            find_scans(data, structures),
            chosen,
            out,
            seed=seed,
            test_share=test_share,
            device=pick_device(),
            progress=progress,
        )
    if chosen.card.architecture == "brain-mask":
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
    only: Annotated[list[str] | None, typer.Option(help="Score only this case; may be repeated.")] = None,
    simulate: Annotated[
        int, typer.Option(min=0, help="Score this many simulated lesions a scan, in place of the real ones.")
    ] = 0,
    structures: Structures = None,
) -> None:
    """Score a model on labelled scans."""
    from bmcad.segmentation.brain import BrainMasker
    from bmcad.segmentation.catalogue import load_model
    from bmcad.segmentation.device import pick_device
    from bmcad.training import evaluate as evaluation
    from bmcad.training.datasets import find_scans

    scans, device = [scan for scan in find_scans(data, structures) if not only or scan.name in only], pick_device()
    if missing := set(only or ()) - {scan.name for scan in scans}:
        raise BmcadError(f"{data} has no case named {', '.join(sorted(missing))}")
    with showing_progress() as progress:
        figures = evaluation.evaluate(
            scans, load_model(model or "default", device), BrainMasker(device), progress, simulate
        )
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        _show(figures)
    if froc:
        evaluation.plot_froc(figures, froc)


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
        for name, one in figures["sensitivity"].items()
    ]
    rows += [
        (name.replace("_", " ").capitalize(), *cells(one))
        for name, one in figures.items()
        if isinstance(one, dict) and "value" in one
    ]
    table(["Measure", "Value", "95% interval"], rows)
