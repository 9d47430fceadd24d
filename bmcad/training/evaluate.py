"""Run a model over labelled scans and report how it did."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bmcad.imaging.measure import on_grid
from bmcad.imaging.volume import Volume
from bmcad.progress import Progress, counted
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.candidates import Candidate
from bmcad.segmentation.marks import LESION, UNSURE
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.simulation.lesions import Lesion, places
from bmcad.training.labelled import LabelledScan, in_case
from bmcad.training.matching import ScanScore, score_scan
from bmcad.training.measures import summarise

LESIONS_PER_PASS = 12


@dataclass(frozen=True, eq=False)
class Scored:
    """One scan, while its pixels are still in memory."""

    labelled: LabelledScan
    scan: Scan
    labels: Volume
    candidates: list[Candidate]
    score: ScanScore


type Observer = Callable[[Scored], None]


def masked(name: str, image: Volume, masker: BrainMasker) -> Scan:
    with in_case(name):
        return masker.scan(image)


def score_scans(
    scans: Iterable[LabelledScan],
    model: Segmenter,
    masker: BrainMasker,
    simulated: int = 0,
    observers: Sequence[Observer] = (),
) -> list[ScanScore]:
    """With `simulated`, each scan gets that many simulated lesions, and its real ones count for nothing."""
    scores = []
    for number, labelled in enumerate(scans):
        image, labels = labelled.read()
        scan, score = masked(labelled.name, image, masker), partial(score_scan, labelled.name, labelled.patient, model)
        counts = [min(LESIONS_PER_PASS, simulated - done) for done in range(0, simulated, LESIONS_PER_PASS)]
        passes = (_with_simulated(scan, labels, count, [number, index]) for index, count in enumerate(counts))
        for shown, marks, exact in passes if simulated else [(scan, labels, [])]:
            scored, candidates = score(shown, marks, exact)
            scores.append(scored)
            for observe in observers:
                observe(Scored(labelled, shown, marks, candidates, scored))
    return scores


def evaluate(
    scans: Sequence[LabelledScan], model: Segmenter, masker: BrainMasker, progress: Progress
) -> dict[str, Any]:
    return figures_of(score_scans(counted(scans, "Scoring", progress), model, masker), model)


def figures_of(scores: Sequence[ScanScore], model: Segmenter, are_simulated: bool = False) -> dict[str, Any]:
    return {"model": model.name, "keep_logit": model.point.keep_logit, "simulated": are_simulated} | summarise(scores)


def _with_simulated(scan: Scan, labels: Volume, count: int, seed: list[int]) -> tuple[Scan, Volume, list[Volume]]:
    rng, brain = np.random.default_rng(seed), scan.brain
    image = brain.with_voxels(brain.voxels.copy())
    marks = (labels.resample(brain.grid, nearest=True).voxels > 0) * np.uint8(UNSURE)
    outlines = []
    for index, centre in enumerate(places(brain, marks > 0, count, rng)):
        diameter_mm = rng.uniform(*[(3, 4.8), (5, 10), (3, 4.8), (10, 20)][index % 4])
        lesion = Lesion(tuple(centre), diameter_mm, rng.uniform(1.4, 2.2), int(rng.integers(2**31)))
        lesion.paint(image, median=1)
        outlines.append(lesion.level_set())
        box, mask = on_grid(outlines[-1], brain.grid)
        marks[box][mask & (brain.voxels[box] > 0)] = LESION
    return Scan(image, brain.with_voxels(brain.voxels > 0)), brain.with_voxels(marks), outlines
