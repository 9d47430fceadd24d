"""Score models on the real metastases of bcbm/test, in the tables of Cao 2021 and Cho 2021.

Usage: python -m benchmarks.models FOLDER MODEL...

A MODEL is a shipped model's name, a model's folder, or bare weights named after one of Cao's recipes, such as
sym-unet.safetensors, whose threshold is first chosen on bcbm/validation. FOLDER keeps the figures, so a second run
carries on where the first stopped.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from bmcad.memory import reuse_freed_memory
from bmcad.progress import silent
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.device import pick_device
from bmcad.segmentation.networks.architectures import build_network
from bmcad.segmentation.stored import Card
from bmcad.training.datasets import find_scans
from bmcad.training.evaluate import evaluate
from bmcad.training.recipes import RECIPES
from bmcad.training.train import save_calibrated

BCBM, DEVICE = Path(os.environ["BMCAD_TEST_DATA"], "bcbm"), pick_device()
CAO = ["Model", "Group", "Found", "False", "S_BM", "F_BM", "DSC_v", "S_v", "P_v", "ROC area"]
CHO = ["Model", "Found from 5 mm", "Mean Dice", "False a scan", "Found, all", "Mean Dice", "False a scan"]


def calibrated(weights: Path, out: Path) -> Path:
    recipe = RECIPES[weights.stem]
    network = build_network(recipe.architecture, recipe.arguments)
    network.load_state_dict(load_file(weights))
    card = Card(name=recipe.name, architecture=recipe.architecture, arguments=recipe.arguments)
    save_calibrated(out, card, network, find_scans(BCBM / "validation"), DEVICE, silent)
    return out


def scored(model: Path, folder: Path) -> dict[str, Any]:
    saved = folder / f"{model.stem}.json"
    if not saved.exists():
        model = calibrated(model, folder / model.stem) if model.suffix == ".safetensors" else model
        figures = evaluate(find_scans(BCBM / "test"), load_model(str(model), DEVICE), BrainMasker(DEVICE), silent)
        saved.write_text(json.dumps(figures, indent=2))
    return json.loads(saved.read_text())


def cao_rows(name: str, figures: dict[str, Any]) -> list[list[Any]]:
    measures = ("false_detection_rate", "voxel_dice", "voxel_sensitivity", "voxel_precision")
    area = f"{figures['voxel_roc_area']['value']:.3f}"
    return [
        [name, group, f"{one['found']} of {one['lesions']}", one["false"], one["found"] / one["lesions"]]
        + [one[measure] for measure in measures]
        + [area]
        for group, one in figures["by_long_axis"].items()
    ]


def cho_rows(name: str, figures: dict[str, Any]) -> list[list[Any]]:
    row: list[Any] = [name]
    for classes, suffix in ((["5 to 10 mm", "over 10 mm"], "_from_5_mm"), (["all"], "")):
        found, total = (sum(figures["sensitivity"][one][key] for one in classes) for key in ("found", "n"))
        row.append(f"{found} of {total}")
        row += [figures[measure + suffix]["value"] for measure in ("mean_lesion_dice", "false_positives_per_scan")]
    return [row]


def main(folder: Path, models: list[Path]) -> None:
    reuse_freed_memory()
    folder.mkdir(parents=True, exist_ok=True)
    figures = {f"`{model.stem}`": scored(model, folder) for model in models}
    for titles, rows in ((CAO, cao_rows), (CHO, cho_rows)):
        print(f"\n| {' | '.join(titles)} |\n" + "|---" * len(titles) + "|")
        for row in (row for name, one in figures.items() for row in rows(name, one)):
            print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
