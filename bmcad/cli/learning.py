"""The command that trains a model."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bmcad.cli.common import Device, showing_progress, table
from bmcad.cli.evaluate import Structures, scans_in, show_figures
from bmcad.errors import BmcadError

app = typer.Typer()
Data = Annotated[
    list[Path],
    typer.Argument(help="Folders of labelled scans: NIfTI (BraTS or nnU-Net layout), or DICOM with SEG or RTSTRUCT."),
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
        [scans_in(one, structures) for one in part or ()] for part in (data, validation, test)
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
        show_figures(figures)
    print(f"Use it with --model {out}")
