"""The Allen Human Reference Atlas (Ding 2016) as bmcad's places, and its fit to another brain."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from bmcad.imaging.nifti import read_nifti
from bmcad.imaging.places import NAMES, REGION_OF, Region
from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.segmentation.locator import framed
from bmcad.segmentation.model import Scan
from bmcad.segmentation.networks.place_net import CEILING, SHAPE, SPACING_MM, coordinates

STRUCTURES = {
    "superior frontal gyrus": "SFG PaCG",
    "middle frontal gyrus": "MFG",
    "inferior frontal gyrus": "IFGtr IFGop FrO",
    "precentral gyrus": "PrCG PCLr",
    "orbitofrontal region": "ReG MOrG AOrG POrG LOrG RoG LOG SCG",
    "frontal pole": "FP FMG",
    "anterior cingulate gyrus": "CgGr",
    "postcentral gyrus": "PoCG PCLc",
    "superior parietal lobule": "SPL",
    "supramarginal gyrus": "SMG PaO",
    "angular gyrus": "AnG",
    "precuneus": "PrCun",
    "posterior cingulate gyrus": "CgGc IsCPH",
    "superior temporal gyrus": "STG TTG PLT PLP",
    "middle temporal gyrus": "MTG",
    "inferior temporal gyrus": "ITG",
    "fusiform gyrus": "FuGt",
    "temporal pole": "TP",
    "medial temporal lobe": "APH PPH AG PRG HiH HiB HiT AMY AAA CEN CoA CoP Me AHA La BL BM iLV",
    "lateral occipital lobe": "IOG SOG",
    "occipital pole": "OP",
    "cuneus": "Cun",
    "lingual gyrus": "LiG FuGo",
    "insula": "LIG SIG FI TI LI Cla",
    "thalamus": "THM ANC LD MD Re LP Pul VA VL VPL VPM DLG MG CM Pf MiN HN ZI STH",
    "caudate nucleus": "CaH CaB",
    "basal ganglia": "Pu PuPV NAC GPe GPi BF",
    "hypothalamus": "HTH HTHpo HTHso HTHtub HTHma",
    "corpus callosum": "cc",
    "lateral ventricle": "aLV bLV xLV",
    "third ventricle": "3V",
    "fourth ventricle": "4V",
    "cerebellar hemisphere": "CBPV CBL CbDN",
    "cerebellar vermis": "CBV",
    "cerebellar peduncle": "mcp icp",
    "midbrain": "PTR MTg RN SN SC IC cpd scp Aq",
    "pons": "PnBa PnTg",
    "medulla": "MoPy MoTg IO",
}
"""By the atlas's abbreviations. Anything else, white matter above all, takes the name of what is nearest."""
HANDICAP_MM = {Region.VENTRICLE: 30, Region.DEEP: 6, Region.INSULA: 3}
"""Added to their distance from white matter, which a reader names after the lobe above it."""
CLOSING_VOXELS = 3
FIT_STAGES = ((None, 80, 0.01), ((6, 8, 6), 30, 0.004), ((16, 21, 16), 40, 0.003))
"""The shape of the field of displacements, or None for the affine part; the steps; the learning rate."""
STIFFNESS = 0.4
WINDOW_VOXELS = 5


@dataclass(frozen=True, eq=False)
class Atlas:
    """Each is on the network's grid, and has a batch and a channel axis."""

    brain: Tensor
    places: Tensor
    """At three times the resolution."""
    left_mm: Tensor

    @classmethod
    def read(cls, folder: Path) -> Atlas:
        """From `labels.nii.gz`, `labels.txt` and `t1.nii.gz`, whose midline is the plane x = 0."""
        labels, image = (read_nifti(folder / f"{name}.nii.gz").upright() for name in ("labels", "t1"))
        inside = ndimage.binary_closing(np.pad(labels.voxels > 0, CLOSING_VOXELS), iterations=CLOSING_VOXELS)
        mask = Volume(ndimage.binary_fill_holes(inside), labels.grid.padded(CLOSING_VOXELS))
        brain = framed(Scan(image, mask).brain)
        fine = Grid.build(np.multiply(SHAPE, 3), brain.grid.affine[:3, :3] / 3, brain.grid.to_lps([-1 / 3] * 3))
        numbers = {
            name: int(number)
            for number, name in re.findall(r'(?m)^\s*(\d+).*"(\S+)', (folder / "labels.txt").read_text())
        }
        places = _places(labels.resample(fine, nearest=True).voxels, numbers)
        left_mm = brain.grid.to_lps(np.moveaxis(np.indices(SHAPE), 0, -1))[..., 0]
        return cls(*(torch.from_numpy(one).float()[None, None] for one in (brain.voxels, places, left_mm)))

    def fitted_to(self, brain: Tensor) -> Tensor:
        """For each of the brain's voxels, where it lies in the atlas, as `grid_sample` takes it."""
        identity = coordinates().flip(0)[None]
        affine = torch.zeros(3, 4, requires_grad=True)
        fields: list[Tensor] = []

        def where() -> tuple[Tensor, Tensor]:
            bend = sum(
                (functional.interpolate(one, SHAPE, mode="trilinear") for one in fields), torch.zeros_like(identity)
            )
            moved = (identity + bend).movedim(1, -1)
            return moved + moved @ affine[:, :3].T + affine[:, 3], bend

        ours, theirs = brain.clamp(max=CEILING), self.brain.clamp(max=CEILING)
        for shape, steps, rate in FIT_STAGES:
            fields += [torch.zeros(1, 3, *shape, requires_grad=True)] if shape else []
            optimiser = torch.optim.Adam([fields[-1] if shape else affine], rate)
            for _ in range(steps):
                grid, bend = where()
                warped = functional.grid_sample(theirs, grid, align_corners=False)
                loss = 10 * functional.mse_loss(warped, ours)
                if shape:
                    roughness = sum((bend.diff(dim=axis) * SHAPE[axis - 2]).square().mean() for axis in (2, 3, 4))
                    loss = loss / 4 - _local_correlation(warped, ours) + STIFFNESS * roughness
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
        return where()[0].detach()


def _places(labels: Array, numbers: dict[str, int]) -> Array:
    nearest_mm, places = np.full(labels.shape, np.inf), np.zeros(labels.shape, np.uint8)
    for index, name in enumerate(NAMES):
        own = np.isin(labels, [numbers[one] for one in STRUCTURES[name].split()])
        distance_mm = ndimage.distance_transform_edt(~own, SPACING_MM / 3) + ~own * HANDICAP_MM.get(REGION_OF[name], 0)
        places[distance_mm < nearest_mm] = index
        nearest_mm = np.minimum(nearest_mm, distance_mm)
    return places


def _local_correlation(first: Tensor, second: Tensor) -> Tensor:
    sums = torch.cat([first, second, first * first, second * second, first * second], 1)
    mean_1, mean_2, square_1, square_2, product = functional.avg_pool3d(sums, WINDOW_VOXELS, stride=2).unbind(1)
    variances = (square_1 - mean_1**2).clamp(min=0) * (square_2 - mean_2**2).clamp(min=0)
    return ((product - mean_1 * mean_2) / (variances + 1e-5).sqrt()).mean()
