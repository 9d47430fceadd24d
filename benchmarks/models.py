"""Train Cao's six networks and the cascade on the same gliomas for the same steps, and score them beside the default.

Usage: python -m benchmarks.models FOLDER STEPS [RECIPE...]. Run it again to carry on where it stopped.
"""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bmcad.imaging.nifti import write_nifti
from bmcad.memory import reuse_freed_memory
from bmcad.progress import silent
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.device import pick_device
from bmcad.simulation.head import generate_head
from bmcad.training.datasets import find_scans, split_by_patient
from bmcad.training.evaluate import evaluate
from bmcad.training.recipes import RECIPES
from bmcad.training.train import train

DATA, DEVICE = Path(os.environ["BMCAD_TEST_DATA"]), pick_device()
SPLIT = {"seed": 0, "test_share": 0.15}
SIMULATED_A_SCAN = 36
GENERATED_HEADS = 14


def trained(name: str, data: Path, folder: Path, steps: int) -> dict[str, Any]:
    if not (folder / "test.json").exists():
        train(find_scans(data), replace(RECIPES[name], steps=steps), folder, device=DEVICE, progress=silent, **SPLIT)
    return json.loads((folder / "test.json").read_text())


def scored(name: str, folder: Path, steps: int) -> dict[str, Any]:
    """The default is scored as shipped."""
    saved = folder.with_suffix(".json")
    if not saved.exists():
        gliomas = None if name == "default" else trained(name, DATA / "glioma", folder, steps)
        model, masker = load_model(str(folder) if gliomas else name, DEVICE), BrainMasker(DEVICE)
        test = split_by_patient(find_scans(DATA / "glioma"), **SPLIT)["test"]
        figures = {
            "gliomas": gliomas or evaluate(test, model, masker, silent),
            "simulated": evaluate(test, model, masker, silent, SIMULATED_A_SCAN),
            "metastasis": evaluate(find_scans(DATA / "metastasis"), model, masker, silent),
        }
        saved.write_text(json.dumps(figures, indent=2))
    return json.loads(saved.read_text())


def brain_mask(folder: Path, steps: int) -> None:
    for seed in range(GENERATED_HEADS):
        head, case = generate_head(seed), folder / "heads" / f"head{seed}"
        write_nifti(head, case / "t1c.nii")
        write_nifti(head.with_voxels(np.uint8(generate_head(seed, skull=False).voxels > 0)), case / "mask.nii")
    print("Brain mask on generated heads:", trained("brain-mask", folder / "heads", folder / "brain-mask", steps))


def main(folder: Path, steps: int, names: list[str]) -> None:
    reuse_freed_memory()
    folder.mkdir(parents=True, exist_ok=True)
    print("| Model | Simulated: under 5 mm | 5 to 10 mm | over 10 mm | False a scan | Glioma Dice | Metastasis Dice |")
    print("|---" * 7 + "|")
    for name in names or [name for name in RECIPES if name != "fine-tune"]:
        if name == "brain-mask":
            brain_mask(folder, steps // 4)
            continue
        figures = scored(name, folder / name, steps)
        sizes = list(figures["simulated"]["sensitivity"].values())[:3]
        values = (
            figures["gliomas"]["false_positives_per_scan"],
            figures["gliomas"]["median_scan_dice"],
            figures["metastasis"]["mean_lesion_dice"],
        )
        cells = [f"{one['found']} of {one['n']}" for one in sizes] + [f"{one['value']:.2f}" for one in values]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
