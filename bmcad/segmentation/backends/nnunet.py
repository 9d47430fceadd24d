"""An nnU-Net v2 result folder (Isensee 2021), with its own preprocessing. All its folds are averaged."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bmcad.errors import BmcadError
from bmcad.imaging.boxes import bounding_box
from bmcad.imaging.volume import Volume
from bmcad.segmentation.backends.checkpoints import in_windows, load_state, read_checkpoint, within_brain
from bmcad.segmentation.backends.nnunet_resampling import grid_at, resized
from bmcad.segmentation.extras import extra
from bmcad.segmentation.labels import lesion_labels
from bmcad.segmentation.model import OperatingPoint, Scan

PLANS = "plans.json"
NETWORKS = ("PlainConvUNet", "ResidualEncoderUNet")
LAYERS = ("Conv3d", "InstanceNorm3d", "BatchNorm3d", "Dropout3d", "LeakyReLU", "ReLU")


def build_network(architecture: dict[str, Any], outputs: int) -> nn.Module:
    """The plans name classes to import. Only those listed here are ever used."""

    def allowed(dotted: str, names: tuple[str, ...]) -> str:
        if (name := dotted.rpartition(".")[2]) not in names:
            raise BmcadError(f"its plans name {dotted}; bmcad runs only {', '.join(names)}")
        return name

    arguments = dict(architecture["arch_kwargs"])
    for key in architecture["_kw_requires_import"]:
        arguments[key] = arguments[key] and getattr(nn, allowed(arguments[key], LAYERS))
    kind = getattr(
        extra("dynamic_network_architectures.architectures.unet"), allowed(architecture["network_class_name"], NETWORKS)
    )
    return kind(input_channels=1, num_classes=outputs, deep_supervision=False, **arguments)


class NnUNetModel:
    point = OperatingPoint()

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.name, self.device = f"nnU-Net {folder.resolve().name}"[:60], device
        try:
            self._load(folder)
        except (BmcadError, OSError, KeyError, TypeError, ValueError) as error:
            cause = f"its files lack {error}" if isinstance(error, KeyError) else error
            raise BmcadError(f"the nnU-Net in {folder} cannot be used: {cause}") from error

    def _load(self, folder: Path) -> None:
        plans, dataset = (json.loads((folder / name).read_bytes()) for name in (PLANS, "dataset.json"))
        if len(dataset["channel_names"]) != 1:
            raise BmcadError(f"it takes {list(dataset['channel_names'].values())}, and bmcad has only the T1c")
        paths = sorted(folder.glob("fold_*/checkpoint_final.pth")) or sorted(folder.glob("fold_*/checkpoint_best.pth"))
        if not paths:
            raise BmcadError("it has no fold_*/checkpoint_final.pth")
        checkpoints = [read_checkpoint(path) for path in paths]
        settings = dict(plans["configurations"][checkpoints[0]["init_args"]["configuration"]])
        for _ in plans["configurations"]:
            settings = plans["configurations"].get(settings.pop("inherits_from", None), {}) | settings
        if len(settings["patch_size"]) != 3 or "previous_stage" in settings:
            raise BmcadError("it is a 2D or cascade configuration; use a 3d_fullres one")
        if settings["normalization_schemes"] != ["ZScoreNormalization"]:
            raise BmcadError(f"it uses {settings['normalization_schemes']}; MRI models use ZScoreNormalization")
        if "architecture" not in settings:
            raise BmcadError("its plans are from before nnU-Net 2.3, and do not spell out the network")
        self.order, self.window = plans["transpose_forward"], tuple(settings["patch_size"])
        self.spacing_mm = np.array(settings["spacing"])[np.argsort(self.order)]
        self.skull_stripped = settings["use_mask_for_norm"][0]
        self.resampling = settings.get("resampling_fn_data_kwargs", {})
        self.resampling_back = settings.get("resampling_fn_probabilities_kwargs", {"order": 1})
        self._read_labels(dataset["labels"])
        self.networks = [build_network(settings["architecture"], self.outputs) for _ in paths]
        for network, checkpoint, path in zip(self.networks, checkpoints, paths, strict=True):
            load_state(network, checkpoint, "network_weights", path)
            network.to(self.device).eval()

    def _read_labels(self, labels: dict[str, Any]) -> None:
        labels = {name: value for name, value in labels.items() if name != "ignore"}
        self.by_region = any(isinstance(value, list) and len(value) > 1 for value in labels.values())
        if self.by_region:
            names = [name for name in labels if name != "background"]
        else:
            names = sorted(labels, key=lambda name: int(np.ravel(labels[name])[0]))
        self.outputs, self.is_lesion = len(names), torch.tensor([name in lesion_labels(labels) for name in names])
        if not self.is_lesion.any():
            raise BmcadError(f"none of its labels ({', '.join(names)}) is a lesion")

    def inputs_for(self, scan: Scan) -> tuple[Volume, Volume]:
        """The normalised image on its own voxels, and on the network's."""
        head = scan.original or scan.head
        inside = scan.mask.resample(head.grid).voxels > 0.5 if self.skull_stripped else np.ones(head.grid.shape, bool)
        values = head.voxels[inside].astype(np.float32)
        spread = max(float(values.std()), 1e-8)
        scores = head.with_voxels((head.voxels.astype(np.float32) - values.mean()) / spread * inside)
        # nnU-Net crops to the voxels that are not zero.
        box = bounding_box(inside) if self.skull_stripped else head.grid.box_around(scan.brain.grid.corners_lps_mm)
        scores = scores.crop(box).upright()
        return scores, resized(scores, grid_at(scores.grid, self.spacing_mm), self.resampling)

    def logits(self, scan: Scan) -> Volume:
        own, given = self.inputs_for(scan)
        grid, image = given.grid, torch.from_numpy(given.voxels).permute(*self.order)
        outputs = in_windows(self._mean_of_folds, image, self.window, self.device)
        lesion, other = outputs[self.is_lesion], outputs[~self.is_lesion]
        odds = lesion.amax(0) if self.by_region else lesion.logsumexp(0) - other.logsumexp(0)
        upright = Volume(odds.permute(*np.argsort(self.order).tolist()).numpy(), grid)
        return within_brain(resized(upright, own.grid, self.resampling_back), scan)

    def _mean_of_folds(self, window: Tensor) -> Tensor:
        return torch.stack([network(window) for network in self.networks]).mean(0)
