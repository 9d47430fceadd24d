"""From labelled scans to a model folder."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from bmcad.errors import BmcadError
from bmcad.progress import Progress, counted
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model, model_folder
from bmcad.segmentation.networks.architectures import Cascade, TwoStep, build_network
from bmcad.segmentation.stored import CARD, Card, model_name, read_card, read_network, save_model
from bmcad.training.cache import Cache, Run
from bmcad.training.calibration import operating_point
from bmcad.training.evaluate import evaluate, masked, score_scans
from bmcad.training.learn import learn, learned
from bmcad.training.loop import save_whole
from bmcad.training.masking import train_brain_mask
from bmcad.training.packing import pack
from bmcad.training.recipes import STAGES, Recipe
from bmcad.training.splits import DataSet, Split, joined, weights

WORK = "work"


def pack_run(split: Split, recipe: Recipe, out: Path, seed: int, device: torch.device, progress: Progress) -> Cache:
    """Write all that `learn` needs."""
    if recipe.architecture not in STAGES:
        raise BmcadError(f"the recipe {recipe.name} cannot be packed; it trains in minutes where its scans are")
    recipe = _as_started(recipe)
    cache, masker = _claimed(split, recipe, out, seed), BrainMasker(device)
    for scan in counted(joined(split.train + split.validation), "Preparing scans", progress):
        if not cache.case(scan.name).exists():
            image, labels = scan.read()
            pack(masked(scan.name, image, masker), labels).save(cache.case(scan.name))
    if not cache.start.exists():
        torch.manual_seed(seed)
        save_whole(_starting_network(recipe).state_dict(), cache.start)
    return cache


def train(
    split: Split, recipe: Recipe, out: Path, seed: int, device: torch.device, progress: Progress
) -> dict[str, Any] | None:
    """Train, choose the operating point, and return the figures on the test patients, if there are any.

    Called again with the same arguments, it carries on from its last checkpoint.
    """
    if recipe.architecture in STAGES:
        cache = pack_run(split, recipe, out, seed, device, progress)
        learn(cache, device, progress)
        network, curves = learned(cache)
        (out / "curves.json").write_text(json.dumps(curves, indent=2))
        save_calibrated(
            out, _card(cache.run().recipe, split, seed), network, joined(split.validation), device, progress
        )
        test = joined(split.test)
        figures = evaluate(test, load_model(str(out), device), BrainMasker(device), progress) if test else None
    else:
        cache = _claimed(split, recipe, out, seed)
        figures = train_brain_mask(split, _card(recipe, split, seed), cache, recipe, seed, device, progress)
    if figures:
        (out / "test.json").write_text(json.dumps(figures, indent=2))
    for scan in joined(split.train + split.validation):  # Patients' scans must not travel with the model.
        cache.case(scan.name).unlink(missing_ok=True)
    return figures


def save_calibrated(
    out: Path, card: Card, network: nn.Module, validation: DataSet, device: torch.device, progress: Progress
) -> None:
    """The operating point comes from the validation patients."""
    draft = out / WORK
    draft.mkdir(parents=True, exist_ok=True)
    save_model(draft, card, network)
    model = load_model(str(draft), device)
    (draft / CARD).unlink()  # Else the draft would load as a model that keeps every spot.
    scans = counted(validation, "Choosing the threshold", progress)
    point = operating_point(score_scans(scans, model, BrainMasker(device)))
    save_model(out, card.model_copy(update={"point": point}), network)


def _claimed(split: Split, recipe: Recipe, out: Path, seed: int) -> Cache:
    cache = Cache(out / WORK)
    if (out / CARD).exists() and not cache.folder.exists():
        raise BmcadError(f"{out} already holds a model; choose another --out")
    cache.claim(
        Run(recipe, seed, weights(split.train), weights(split.validation), [s.name for s in joined(split.test)])
    )
    return cache


def _as_started(recipe: Recipe) -> Recipe:
    """Fine-tuning takes on the networks of the model that it starts from, whatever they are."""
    if recipe.starts_from is None or recipe.architecture == "cascade":
        return recipe
    card = read_card(model_folder(recipe.starts_from))
    if card.architecture not in STAGES:
        raise BmcadError(f"the model {card.name!r} does not describe a network that finds lesions")
    return replace(recipe, architecture=card.architecture, arguments=card.arguments, preprocessing=card.preprocessing)


def _starting_network(recipe: Recipe) -> nn.Module:
    if recipe.starts_from is None:
        return build_network(recipe.architecture, recipe.arguments)
    start = read_network(model_folder(recipe.starts_from))
    if recipe.architecture != "cascade" or isinstance(start, Cascade):
        return start
    if not isinstance(start, TwoStep):
        raise BmcadError("a cascade starts from another cascade, or from the U-Net of a two-step model")
    cascade = Cascade()
    cascade.finder.load_state_dict(start.unet.state_dict())
    cascade.outliner.start_from_imagenet()
    return cascade


def _card(recipe: Recipe, split: Split, seed: int) -> Card:
    training: dict[str, Any] = {"recipe": recipe.name, "steps": recipe.steps, "batch": recipe.batch, "seed": seed}
    if recipe.starts_from:
        start = model_folder(recipe.starts_from)
        training["started_from"] = model_name(start, read_card(start))
    for part, sets in vars(split).items():
        training[f"{part}_patients"] = len({scan.patient for scan in joined(sets)})
    described = {
        attribute: getattr(recipe, attribute) for attribute in ("name", "architecture", "arguments", "preprocessing")
    }
    return Card(**described, training=training)
