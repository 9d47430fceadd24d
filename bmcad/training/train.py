"""From a folder of labelled scans to a model folder."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from bmcad.errors import BmcadError
from bmcad.progress import Progress, counted
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.cascade import Cascade, grey_matter_level
from bmcad.segmentation.catalogue import load_model, model_folder
from bmcad.segmentation.model import OperatingPoint
from bmcad.segmentation.native import build_network
from bmcad.segmentation.stored import CARD, read_model, save_model
from bmcad.training.calibration import operating_point, variants
from bmcad.training.cases import LESION, Case
from bmcad.training.datasets import LabelledScan, split_by_patient
from bmcad.training.evaluate import evaluate, masked
from bmcad.training.lessons import Detection
from bmcad.training.loop import Schedule, fit
from bmcad.training.masking import train_brain_mask
from bmcad.training.packing import pack
from bmcad.training.patches import PatchSampler
from bmcad.training.recipes import PRETRAINED_RATE, Recipe
from bmcad.training.scoring import score_scan
from bmcad.training.slices import Outlining, lesion_crops

KEEP_NOTHING = OperatingPoint(keep_logit=1e6)
"""Choosing the threshold needs only peaks, so the cascade is spared its outlining."""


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
    patients = {f"{part}_patients": len({scan.patient for scan in members}) for part, members in split.items()}
    recipe = replace(recipe, card=recipe.card.model_copy(update={"training": run | patients}))
    schedule = Schedule(recipe.steps, recipe.rate, seed)
    torch.manual_seed(seed)
    if recipe.card.architecture == "brain-mask":
        figures = train_brain_mask(split, recipe.card, schedule, out, device, progress)
    else:
        figures = _train_detector(split, recipe, schedule, out, device, progress)
    if figures:
        (out / "test.json").write_text(json.dumps(figures, indent=2))
    return figures


def _train_detector(
    split: dict[str, list[LabelledScan]],
    recipe: Recipe,
    schedule: Schedule,
    out: Path,
    device: torch.device,
    progress: Progress,
) -> dict[str, Any] | None:
    work, masker = out / "work", BrainMasker(device)
    packed = {
        s.name: _packed(s, work, masker)
        for s in counted(split["train"] + split["validation"], "Preparing scans", progress)
    }
    cases = [Case.load(packed[scan.name]) for scan in split["train"]]
    if not any((case.labels == LESION).any() for case in cases):
        raise BmcadError("no training case has a lesion in its mask")

    learn = _fit_cascade if recipe.card.architecture == "cascade" else _fit_network
    network = learn(cases, recipe, schedule, work, device, progress)
    save_model(work, recipe.card.model_copy(update={"point": KEEP_NOTHING}), network)
    draft = load_model(str(work), device)
    (work / CARD).unlink()  # Else `work` would load as a model that never finds a lesion.
    scores = [
        score_scan(scan.name, scan.patient, draft, *variant)
        for number, scan in enumerate(counted(split["validation"], "Choosing the threshold", progress))
        for variant in variants(Case.load(packed[scan.name]), number)
    ]
    save_model(out, recipe.card.model_copy(update={"point": operating_point(scores)}), network)
    return evaluate(split["test"], load_model(str(out), device), masker, progress) if split["test"] else None


def _fit_network(
    cases: Sequence[Case], recipe: Recipe, schedule: Schedule, work: Path, device: torch.device, progress: Progress
) -> nn.Module:
    network = build_network(recipe.card)
    if recipe.starts_from:
        read_model(model_folder(recipe.starts_from), network)
    lesson = Detection(PatchSampler(cases, recipe.patch, schedule.seed))
    fit(network, lesson, schedule, work / "checkpoint.pt", device, partial(progress, "Training"))
    return network


def _fit_cascade(
    cases: Sequence[Case], recipe: Recipe, schedule: Schedule, work: Path, device: torch.device, progress: Progress
) -> nn.Module:
    """The outliner starts from ImageNet, so it needs fewer and smaller steps than the finder."""
    network, levels = Cascade(), [grey_matter_level(case.image) for case in cases]
    network.outliner.start_from_imagenet()
    finding = Detection(PatchSampler(cases, recipe.patch, schedule.seed), levels)
    fit(network.finder, finding, schedule, work / "checkpoint.pt", device, partial(progress, "Training the finder"))
    outlining = Outlining(partial(lesion_crops, PatchSampler(cases, 2 * recipe.patch, schedule.seed), levels))
    gentle = Schedule(schedule.steps // 4 + 1, PRETRAINED_RATE, schedule.seed)
    fit(network.outliner, outlining, gentle, work / "outliner.pt", device, partial(progress, "Training the outliner"))
    return network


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
