"""Training patches: a turned piece of real brain, with simulated lesions and mimics, as some scanner would see it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from bmcad.segmentation.network import CEILING, position_channels
from bmcad.training import mimics
from bmcad.training.cases import LESION, UNSURE, Array, Case
from bmcad.training.fields import blur, rotation
from bmcad.training.lesions import paint_lesion
from bmcad.training.scanner import Acquisition, vary_contrast

SITES = {"lesion": 0.15, "vessel": 0.23, "mistake": 0.25, "fluid": 0.1, "brain": 0.27}
MAX_LESIONS = 7
VISIBLE_CONTRAST = 0.17
TUMOUR_CUBE = 24

Site = tuple[int, list[float]]


@dataclass(frozen=True, eq=False)
class Patch:
    image: Array
    position: Array
    lesions: Array
    """Each lesion's number, from 1 to MAX_LESIONS."""
    counted: Array
    """False where the loss has no opinion."""
    clear: Array
    """True well away from any lesion."""
    case: int
    source: Array
    """The index in the case that each voxel came from."""

    def divided(self, level: float) -> "Patch":
        return replace(self, image=np.minimum(self.image / np.float32(level), CEILING))


class _Prepared:
    def __init__(self, case: Case, rng: Generator) -> None:
        self.case = case
        image, plain = case.image, (case.labels == 0) & (case.image > 0)
        brain = np.argwhere(image > 0)
        self.low, self.high = torch.from_numpy(brain.min(0)), torch.from_numpy(brain.max(0))
        masks = {
            "lesion": case.labels == LESION,
            "vessel": plain & (image > np.percentile(image[plain].astype(np.float32), 99)),
            "fluid": plain & (image < 0.55) & (case.depth_mm > 14),
        }
        places = {name: np.argwhere(mask) for name, mask in masks.items()} | {"brain": brain}
        self.sites = {name: rng.choice(found if len(found) else brain, 4000) for name, found in places.items()}

    def tumour(self) -> Array | None:
        """The case's lesion as a small (image, mask) cube, where it is one mass of some size."""
        points = np.argwhere(self.case.labels == LESION)
        if len(points) < 1000:
            return None
        centre, side = (points.min(0) + points.max(0)) // 2, int(np.ptp(points, axis=0).max()) + 6
        if len(points) < 0.08 * side**3:
            return None
        pair = np.stack([self.case.image, self.case.labels == LESION]).astype(np.float32)
        z, y, x = centre - side // 2 + side
        cube = np.pad(pair, [(0, 0)] + [(side, side)] * 3)[:, z : z + side, y : y + side, x : x + side]
        cube[0][cube[0] == 0] = 1
        return functional.adaptive_avg_pool3d(torch.from_numpy(cube), TUMOUR_CUBE).numpy()


class PatchSampler:
    def __init__(self, cases: Sequence[Case], size: int, seed: int) -> None:
        self.size = size
        self.prepared = [_Prepared(case, np.random.default_rng(seed)) for case in cases]
        self.tumours = [cube for one in self.prepared if (cube := one.tumour()) is not None]
        self.mistakes: deque[Site] = deque(maxlen=1500)
        """Where the network lately saw a lesion that was not there, as (case, index)."""
        self.offsets = np.stack(list(np.indices((size,) * 3, dtype=np.float32)), -1) - (size - 1) / 2

    def draw(self, rng: Generator) -> Patch:
        site = rng.choice(list(SITES), p=list(SITES.values()))
        if site == "mistake" and len(self.mistakes) > 50:
            number, centre = self.mistakes[rng.integers(len(self.mistakes))]
        else:
            number = int(rng.integers(len(self.prepared)))
            centre = rng.choice(self.prepared[number].sites["vessel" if site == "mistake" else site])
        prepared = self.prepared[number]
        source, (image, real, unsure, depth_mm) = self._cut(rng, prepared.case, np.asarray(centre), site == "lesion")
        shift = torch.from_numpy(rng.normal(0, 3, 3).astype(np.float32))
        position = position_channels(
            torch.from_numpy(source[2::4, 2::4, 2::4]), prepared.low + shift, prepared.high + shift
        )

        image = vary_contrast(rng, image)
        occupied = blur(real + unsure, 3) > 0.02 if real.any() or unsure.any() else np.zeros(image.shape, bool)
        self._add_mimics(rng, image, depth_mm, occupied)
        background = image.copy()
        shares = []
        tissue = (depth_mm > 2.5) & (np.abs(blur(image, 1.5) - 1.03) < 0.25)
        for _ in range(rng.choice(MAX_LESIONS, p=[0.1, 0.08, 0.14, 0.18, 0.2, 0.16, 0.14])):
            spot = self._spot(rng, tissue & ~occupied)
            if spot is not None:
                shares.append(paint_lesion(rng, image, spot, self.tumours))
                occupied |= blur(shares[-1], 3) > 0.004
        acquisition = Acquisition.draw(rng, image.shape, thick=rng.random() < 0.38)
        added = acquisition.sample(image - background)
        if rng.random() < (0.4 if acquisition.thick else 0.04):
            mimics.paint_ghosts(rng, image, rng.uniform(4, self.size - 4, 3))
        image = acquisition.scan(rng, image)

        lesions = np.zeros(image.shape, np.uint8)
        doubt = unsure > 0.3
        # Readers outline a lesion on every thick slice that shows it, however little of the slice it fills.
        edge = 0.3 if acquisition.thick else 0.44
        lesions[acquisition.sample(real) > edge] = 1
        for label, share in enumerate(shares, 2):
            seen = acquisition.sample(share)
            outline = seen > min(edge, 0.55 * seen.max())
            if outline.sum() > 3 and np.percentile(added[outline], 90) > VISIBLE_CONTRAST:
                lesions[outline] = label
            else:
                doubt |= seen > 0.05
        lesions *= image > 0
        clear = blur((lesions > 0) | doubt, 2) < 0.004
        return Patch(image, position.numpy(), lesions, ~doubt | (lesions > 0), clear, number, source)

    def _cut(self, rng: Generator, case: Case, centre: Array, on_lesion: bool) -> tuple[Array, Array]:
        """Turn, scale and mirror a cube of the case: (source indices, [image, lesion, unsure, depth])."""
        scale = rng.uniform(0.9, 1.6) if on_lesion else rng.uniform(0.85, 1.15)
        matrix = rotation(rng, 0.16) * np.float32(scale) if rng.random() < 0.7 else np.eye(3, dtype=np.float32)
        matrix[:, 2] *= rng.choice([-1, 1])
        centre = np.rint(centre + rng.uniform(-0.25, 0.25, 3) * self.size) + 0.5
        source = self.offsets @ matrix.T + centre.astype(np.float32)
        corners = source[:: self.size - 1, :: self.size - 1, :: self.size - 1].reshape(-1, 3)
        low = np.clip(corners.min(0).astype(int) - 1, 0, np.array(case.image.shape) - 2)
        box = tuple(slice(a, max(b, a + 2)) for a, b in zip(low, corners.max(0).astype(int) + 2, strict=True))
        image, labels = torch.from_numpy(case.image[box]).float(), torch.from_numpy(case.labels[box])
        depth = torch.from_numpy(case.depth_mm[box]).float() + 20
        channels = [image, image > 0, depth] + ([labels == LESION, labels == UNSURE] if labels.any() else [])
        grid = torch.from_numpy((source - low.astype(np.float32)) * (2 / (np.array(image.shape, np.float32) - 1)) - 1)
        cut = functional.grid_sample(torch.stack(channels)[None], grid.flip(-1)[None], align_corners=True)[0].numpy()
        marks = cut[3:] if len(cut) > 3 else np.zeros_like(cut[:2])
        return source, np.stack([cut[0] / np.maximum(cut[1], 0.5) * (cut[1] > 0.5), *marks, cut[2] - 20])

    def _add_mimics(self, rng: Generator, image: Array, depth_mm: Array, occupied: Array) -> None:
        original = image[occupied]
        if rng.random() < 0.4 and (image == 0).any():
            mimics.paint_coverings(rng, image, depth_mm)
        if rng.random() < 0.4:
            mimics.paint_plexus(rng, image, depth_mm)
        if rng.random() < 0.06 and (spot := self._spot(rng, (depth_mm > 2) & ~occupied)) is not None:
            mimics.paint_cavity(rng, image, spot)
        if rng.random() < 0.22 and (spot := self._spot(rng, (depth_mm > 3) & (depth_mm < 20) & ~occupied)) is not None:
            mimics.paint_gyrus(rng, image, spot)
        for _ in range(rng.choice(3, p=[0.6, 0.28, 0.12])):
            if (spot := self._spot(rng, (image > 0) & (image < 0.75))) is not None:
                mimics.paint_vessel(rng, image, spot)
        image[occupied] = original

    def _spot(self, rng: Generator, allowed: Array) -> Array | None:
        tries = rng.integers(4, self.size - 4, (60, 3))
        found = tries[allowed[tuple(tries.T)]]
        return found[0] + rng.uniform(-0.5, 0.5, 3) if len(found) else None
