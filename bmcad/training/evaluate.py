"""Run a model over labelled scans and report how it did."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bmcad.errors import BmcadError
from bmcad.imaging.measure import on_grid
from bmcad.imaging.volume import Volume
from bmcad.progress import Progress, counted
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.marks import LESION, UNSURE
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.simulation.lesions import Lesion, places
from bmcad.training.labelled import LabelledScan
from bmcad.training.matching import ScanScore, score_scan
from bmcad.training.measures import summarise

LESIONS_PER_PASS = 12


def masked(name: str, image: Volume, masker: BrainMasker) -> Scan:
    try:
        return masker.scan(image)
    except BmcadError as error:
        raise BmcadError(f"case {name}: {error}") from error


def score_scans(
    scans: Iterable[LabelledScan], model: Segmenter, masker: BrainMasker, simulated: int = 0
) -> list[ScanScore]:
    """With `simulated`, each scan gets that many simulated lesions, and its real ones count for nothing."""
    scores = []
    for number, labelled in enumerate(scans):
        image, labels = labelled.read()
        scan, score = masked(labelled.name, image, masker), partial(score_scan, labelled.name, labelled.patient, model)
        if not simulated:
            scores.append(score(scan, labels))
        for index, done in enumerate(range(0, simulated, LESIONS_PER_PASS)):
            count = min(LESIONS_PER_PASS, simulated - done)
            scores.append(score(*_with_simulated(scan, labels, count, [number, index])))
    return scores


def evaluate(
    scans: Sequence[LabelledScan], model: Segmenter, masker: BrainMasker, progress: Progress, simulated: int = 0
) -> dict[str, Any]:
    scores = score_scans(counted(scans, "Scoring", progress), model, masker, simulated)
    return {"model": model.name, "keep_logit": model.point.keep_logit, "simulated": bool(simulated)} | summarise(scores)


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
