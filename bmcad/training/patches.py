"""Training patches: a turned piece of real brain, with simulated lesions and mimics, as some scanner would see it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from bmcad.imaging.boxes import Array
from bmcad.segmentation.networks.detector import CEILING, position_channels
from bmcad.training import mimics
from bmcad.training.brains import Brain, Cut
from bmcad.training.labelling import Labels
from bmcad.training.lesions import draw_diameter, paint_lesion
from bmcad.training.primitives import blur, rotation, spin
from bmcad.training.scanner import COARSE_SPACINGS_MM, Acquisition, vary_contrast
from bmcad.training.surfaces import paint_surface_lesion

SITE_ODDS = {"lesion": 0.27, "vessel": 0.22, "mistake": 0.2, "surface": 0.1, "fluid": 0.06, "brain": 0.15}
LESION_COUNT_POWER = 0.7
"""A brain with ten lesions has one of them drawn five times as often as a brain with one."""
SURFACE_LESION_SHARE = 0.3
SHRUNK_LESION_SHARE = 0.45
TURNED_SHARE = 0.7
TURN_RADIANS = 0.16
SPUN_SHARE = 0.35
"""Real lesions are few, so some patches are spun about the slices' axis, and may lie upside down."""
EXTENT_JITTER_MM = 3
NEAR_A_LESION = 0.004
"""Of a lesion's share, blurred by 3 mm: the reach in which nothing else is painted."""

type Place = tuple[int, list[float]]
"""A brain's number, and a place in it."""


@dataclass(frozen=True)
class Variation:
    """How much is painted into a brain. Only a sharp one can stand for every scanner, so it gets more."""

    mimic_share: float
    lesion_count_odds: tuple[float, ...]
    thick_share: float
    coarse_share: float
    """Of the patches that are not made thick."""


SHARP = Variation(1, (0.14, 0.16, 0.22, 0.22, 0.16, 0.1), 0.36, 0.25)
COARSE = Variation(0.35, (0.5, 0.24, 0.14, 0.08, 0.04), 0.2, 0)


@dataclass(frozen=True, eq=False)
class Patch:
    image: Array
    position: Array
    lesions: Array
    """Each lesion's number, from 1."""
    counted: Array
    """False where the loss has no opinion."""
    clear: Array
    """True well away from any lesion."""
    brain: int
    steps_mm: Array
    corner_mm: Array
    """With `steps_mm`, the way from an index in the patch to a place in its brain."""


class PatchSampler:
    def __init__(self, brains: Sequence[Brain], weights: Sequence[float], side: int, by_grey_matter: bool) -> None:
        """`weights` say how often each brain is drawn. The cascade wants brains divided `by_grey_matter`."""
        self.brains, self.side, self.by_grey_matter = brains, side, by_grey_matter
        by_lesion = np.multiply(weights, [len(brain.lesions) ** LESION_COUNT_POWER for brain in brains])
        self.odds = np.divide(weights, sum(weights))
        self.lesion_odds = by_lesion / by_lesion.sum() if by_lesion.any() else None
        self.tumours = [cube for brain in brains for cube in brain.cubes]
        self.indices = np.stack(list(np.indices((side,) * 3, dtype=np.float32)), -1)

    def draw(self, rng: Generator, mistake: Place | None = None) -> Patch:
        """`mistake` is a place where the network saw a lesion that was not there; some patches return to it."""
        kind = rng.choice(list(SITE_ODDS), p=list(SITE_ODDS.values()))
        number, centre = mistake if mistake and kind == "mistake" else self._place(rng, kind)
        brain = self.brains[number]
        scale = (
            rng.uniform(1, 1.6) if kind == "lesion" and rng.random() < SHRUNK_LESION_SHARE else rng.uniform(0.85, 1.15)
        )
        steps_mm = rotation(rng, TURN_RADIANS) * scale if rng.random() < TURNED_SHARE else np.eye(3)
        if rng.random() < SPUN_SHARE:
            steps_mm = steps_mm @ spin(rng)
        steps_mm[:, 2] *= rng.choice([-1, 1])
        corner_mm = np.rint(centre - steps_mm @ (self.side * rng.uniform(0.25, 0.75, 3)))
        source_mm = self._places(steps_mm, corner_mm)
        image, labels = self._varied(rng, brain, brain.cut(source_mm))
        return self._patch(number, image, labels, steps_mm, corner_mm, rng.normal(0, EXTENT_JITTER_MM, 3))

    def draw_plain(self, rng: Generator, kind: str) -> Patch:
        """The scan as it is, for validation."""
        number, centre = self._place(rng, kind)
        brain, corner_mm = self.brains[number], np.rint(np.subtract(centre, self.side / 2))
        cut = brain.cut(self._places(np.eye(3), corner_mm))
        labels = Labels(cut.unsure, "sharp" if brain.is_sharp else "coarse")
        labels.add_real(cut.lesion, np.where(cut.image > 0, cut.image, 1))
        return self._patch(number, cut.image, labels, np.eye(3), corner_mm, np.zeros(3))

    def _place(self, rng: Generator, kind: str) -> Place:
        """The lesion is drawn first and then a place in it, so that small ones come up as often as large."""
        if kind == "lesion" and self.lesion_odds is not None:
            number = int(rng.choice(len(self.brains), p=self.lesion_odds))
            lesions = self.brains[number].lesions
            return number, rng.choice(lesions[rng.integers(len(lesions))]).tolist()
        number = int(rng.choice(len(self.brains), p=self.odds))
        places = self.brains[number].places
        return number, rng.choice(places.get(kind, places["vessel"])).tolist()

    def _places(self, steps_mm: Array, corner_mm: Array) -> Array:
        steps, corner = (torch.from_numpy(one).float() for one in (steps_mm, corner_mm))
        return (torch.from_numpy(self.indices) @ steps.T + corner).numpy()

    def _patch(
        self, number: int, image: Array, labels: Labels, steps_mm: Array, corner_mm: Array, shift_mm: Array
    ) -> Patch:
        brain = self.brains[number]
        block_centres_mm = self.indices[2::4, 2::4, 2::4] @ steps_mm.T + corner_mm
        position = position_channels(torch.from_numpy(block_centres_mm), *torch.from_numpy(brain.extent_mm + shift_mm))
        level = brain.grey_matter if self.by_grey_matter else 1
        return Patch(
            np.minimum(image / level, CEILING).astype(np.float32),
            position.float().numpy(),
            *labels.finished(image > 0),
            number,
            steps_mm,
            corner_mm,
        )

    def _varied(self, rng: Generator, brain: Brain, cut: Cut) -> tuple[Array, Labels]:
        variation = SHARP if brain.is_sharp else COARSE
        anatomy = vary_contrast(rng, cut.image)
        labelled = cut.lesion + cut.unsure
        occupied = blur(labelled, 3) > NEAR_A_LESION if labelled.any() else np.zeros(anatomy.shape, bool)
        background = anatomy.copy()
        if rng.random() < variation.mimic_share:
            self._add_mimics(rng, background, cut.depth_mm, occupied)
        image = background.copy()
        count = rng.choice(len(variation.lesion_count_odds), p=variation.lesion_count_odds)
        fractions, tails = self._add_lesions(rng, image, cut.depth_mm, occupied, count)
        if not brain.is_sharp:
            own = Acquisition.of(rng, image.shape, brain.spacing_mm)
            image, background = (_coarsened(painted, anatomy, own) for painted in (image, background))
            fractions = [own.sample(share) for share in fractions]

        acquisition = Acquisition.draw(rng, image.shape, thick=rng.random() < variation.thick_share)
        voxels = "thick" if acquisition.thick else "sharp" if brain.is_sharp else "coarse"
        if not acquisition.thick and rng.random() < variation.coarse_share:
            acquisition, voxels = Acquisition.of(rng, image.shape, rng.uniform(*COARSE_SPACINGS_MM)), "coarse"
        labels = Labels(acquisition.sample(cut.unsure + tails), voxels)
        if cut.lesion.any():
            labels.add_real(acquisition.sample(cut.lesion), acquisition.sample(np.where(image > 0, image, 1)))
        added = acquisition.sample(image - background)
        for share in fractions:
            labels.add_simulated(acquisition.sample(share), added)
        if rng.random() < (0.45 if acquisition.thick else 0.05):
            mimics.paint_ghosts(rng, image, rng.uniform(4, self.side - 4, 3))
        return acquisition.scan(rng, image), labels

    def _add_lesions(
        self, rng: Generator, image: Array, depth_mm: Array, occupied: Array, count: int
    ) -> tuple[list[Array], Array]:
        """Returns each one's share of each voxel, and that of any dural tail."""
        fractions, tails = [], np.zeros_like(image)
        tissue = (depth_mm > 1.5) & (np.abs(blur(image, 1.5) - 1.03) < 0.25)
        if rng.random() < SURFACE_LESION_SHARE and (
            painted := paint_surface_lesion(rng, image, depth_mm, occupied, self.tumours)
        ):
            fractions, tails = [painted[0]], painted[1]
        for _ in range(count):
            if fractions:
                occupied = occupied | (blur(fractions[-1], 3) > NEAR_A_LESION)
            if (centre := self._centre_in(rng, tissue & ~occupied)) is not None:
                fractions.append(paint_lesion(rng, image, centre, draw_diameter(rng), self.tumours))
        return fractions, tails

    def _add_mimics(self, rng: Generator, image: Array, depth_mm: Array, occupied: Array) -> None:
        original = image[occupied]
        if rng.random() < 0.4 and (image == 0).any():
            mimics.paint_coverings(rng, image, depth_mm)
        if rng.random() < 0.4:
            mimics.paint_plexus(rng, image, depth_mm)
        if rng.random() < 0.06 and (centre := self._centre_in(rng, (depth_mm > 2) & ~occupied)) is not None:
            mimics.paint_cavity(rng, image, centre)
        if (
            rng.random() < 0.22
            and (centre := self._centre_in(rng, (depth_mm > 3) & (depth_mm < 20) & ~occupied)) is not None
        ):
            mimics.paint_gyrus(rng, image, centre)
        for _ in range(rng.choice(3, p=[0.6, 0.28, 0.12])):
            if (centre := self._centre_in(rng, (image > 0) & (image < 0.75))) is not None:
                mimics.paint_vessel(rng, image, centre)
        image[occupied] = original

    def _centre_in(self, rng: Generator, allowed: Array) -> Array | None:
        tries = rng.integers(4, self.side - 4, (60, 3))
        found = tries[allowed[tuple(tries.T)]]
        return found[0] + rng.uniform(-0.5, 0.5, 3) if len(found) else None


def _coarsened(painted: Array, anatomy: Array, own: Acquisition) -> Array:
    """What was painted into a coarse scan gets the blur that its anatomy already has."""
    inside = anatomy > 0
    return np.where(inside, np.maximum(anatomy + own.sample((painted - anatomy) * inside), 0.03), painted)
