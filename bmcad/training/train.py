"""From a folder of labelled scans to a model folder."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from bmcad.errors import BmcadError
from bmcad.progress import Progress, counted
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import model_folder
from bmcad.segmentation.native import NativeModel, read_model, save_model
from bmcad.training.calibration import operating_point, variants
from bmcad.training.cases import LESION, Case
from bmcad.training.datasets import LabelledScan, split_by_patient
from bmcad.training.evaluate import evaluate, masked
from bmcad.training.loop import Schedule, fit
from bmcad.training.packing import pack
from bmcad.training.patches import PatchSampler
from bmcad.training.recipes import Recipe
from bmcad.training.scoring import score_scan


def train(
    scans: Sequence[LabelledScan],
    recipe: Recipe,
    out: Path,
    *,
    seed: int,
    test_share: float,
    device: torch.device,
    progress: Progress,
) -> dict[str, Any] | None:
    """Train, choose the operating point, and return the figures on the test patients, if there are any.

    Called again with the same arguments, it carries on from its last checkpoint.
    """
    split = split_by_patient(scans, seed, test_share)
    work = out / "work"
    work.mkdir(parents=True, exist_ok=True, mode=0o700)
    run = {"recipe": recipe.card.name, "steps": recipe.steps, "seed": seed}
    _claim(work / "run.json", run | {part: [scan.name for scan in members] for part, members in split.items()})
    masker = BrainMasker(device)
    packed = {
        s.name: _packed(s, work, masker)
        for s in counted(split["train"] + split["validation"], "Preparing scans", progress)
    }
    cases = [Case.load(packed[scan.name]) for scan in split["train"]]
    if not any((case.labels == LESION).any() for case in cases):
        raise BmcadError("no training case has a lesion in its mask")

    torch.manual_seed(seed)
    network = read_model(model_folder(recipe.starts_from))[1] if recipe.starts_from else recipe.card.build()
    schedule, sampler = Schedule(recipe.steps, rate=recipe.rate, seed=seed), PatchSampler(cases, recipe.patch, seed)
    fit(
        network,
        sampler,
        schedule,
        work / "checkpoint.pt",
        device,
        lambda done, _: progress("Training", done, recipe.steps),
    )

    patients = {f"{part}_patients": len({scan.patient for scan in members}) for part, members in split.items()}
    card = recipe.card.model_copy(update={"training": run | patients})
    save_model(work, card, network)
    draft = NativeModel(work, device)
    scores = [
        score_scan(scan.name, scan.patient, draft, *variant)
        for number, scan in enumerate(counted(split["validation"], "Choosing the threshold", progress))
        for variant in variants(Case.load(packed[scan.name]), number)
    ]
    save_model(out, card.model_copy(update={"point": operating_point(scores)}), network)
    if not split["test"]:
        return None
    figures = evaluate(split["test"], NativeModel(out, device), masker, progress)
    (out / "test.json").write_text(json.dumps(figures, indent=2))
    return figures


def _claim(path: Path, run: dict[str, Any]) -> None:
    if path.exists() and json.loads(path.read_text()) != run:
        raise BmcadError(f"{path.parent.parent} holds a run with other data or settings; choose another --out")
    path.write_text(json.dumps(run, indent=2))


def _packed(scan: LabelledScan, work: Path, masker: BrainMasker) -> Path:
    path = work / f"{hashlib.sha256(scan.name.encode()).hexdigest()[:16]}.npz"
    if not path.exists():
        image, labels = scan.read()
        pack(masked(scan.name, image, masker).brain, labels).save(path)
    return path
