"""Train a packed run's networks. It needs only torch, numpy and scipy, and for the cascade MONAI.

Usage, in a checkout: python -m bmcad.training.learn MODEL/work
"""

import math
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import nn

from bmcad.errors import BmcadError
from bmcad.memory import reuse_freed_memory
from bmcad.progress import Progress
from bmcad.segmentation.device import pick_device
from bmcad.segmentation.networks.architectures import build_network
from bmcad.training.brains import Brain
from bmcad.training.cache import Cache, Run
from bmcad.training.loop import Curve, Schedule, fit, save_whole
from bmcad.training.objectives import Finding, Objective
from bmcad.training.patches import PatchSampler
from bmcad.training.recipes import GREY_MATTER, STAGES, Stage
from bmcad.training.slices import Outlining, lesion_crops

LINES_OF_PROGRESS = 50


def learn(cache: Cache, device: torch.device, progress: Progress) -> None:
    """Train each network that is not yet trained."""
    run = cache.run()
    waiting = [stage for stage in STAGES[run.recipe.architecture] if not cache.trained(stage.network).exists()]
    if not waiting:
        return
    training, validation = cache.brains(list(run.train)), cache.brains(list(run.validation))
    if not any(brain.lesions for brain in training):
        raise BmcadError("no training case has a lesion in its mask")
    if any(stage.objective == "outlining" for stage in waiting) and not any(brain.lesions for brain in validation):
        raise BmcadError("no validation case has a lesion to outline; name others with --validation")
    model = build_network(run.recipe.architecture, run.recipe.arguments)
    model.load_state_dict(torch.load(cache.start, weights_only=True))
    torch.manual_seed(run.seed)
    torch.backends.cudnn.benchmark = True
    for stage in waiting:
        rate = stage.tuning_rate if run.recipe.starts_from else 1
        schedule = Schedule(run.recipe.steps, run.recipe.batch, rate, run.seed)
        network, objective = model.get_submodule(stage.network), _objective(run, stage, training, validation)
        on_step = partial(progress, f"Training the {stage.network or 'network'}")
        curve = fit(network, objective, schedule, cache.checkpoint(stage.network), device, on_step)
        save_whole({"network": network.state_dict(), "curve": curve}, cache.trained(stage.network))


def learned(cache: Cache) -> tuple[nn.Module, dict[str, Curve]]:
    """The trained model, and each of its networks' validation curves."""
    recipe, curves = cache.run().recipe, {}
    model = build_network(recipe.architecture, recipe.arguments)
    for stage in STAGES[recipe.architecture]:
        state = torch.load(cache.trained(stage.network), map_location="cpu", weights_only=True)
        model.get_submodule(stage.network).load_state_dict(state["network"])
        curves[stage.network or "network"] = state["curve"]
    return model, curves


def _objective(run: Run, stage: Stage, training: Sequence[Brain], validation: Sequence[Brain]) -> Objective:
    by_grey_matter = run.recipe.preprocessing == GREY_MATTER
    varied = PatchSampler(training, list(run.train.values()), stage.patch_voxels, by_grey_matter)
    plain = PatchSampler(validation, list(run.validation.values()), stage.patch_voxels, by_grey_matter)
    if stage.objective == "detection":
        return Finding(varied, plain)
    return Outlining(
        partial(lesion_crops, varied.draw), partial(lesion_crops, partial(plain.draw_plain, kind="lesion"))
    )


def _print_progress(stage: str, done: int, total: int) -> None:
    if done % math.ceil(total / LINES_OF_PROGRESS) == 0:
        print(f"{stage}: {done} of {total}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    reuse_freed_memory()
    try:
        learn(Cache(Path(sys.argv[1])), pick_device(), _print_progress)
    except BmcadError as error:
        sys.exit(f"Error: {error}")
