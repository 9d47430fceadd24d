"""Run a model over labelled scans and report how it did."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bmcad.errors import BmcadError
from bmcad.imaging.measure import on_grid
from bmcad.imaging.volume import Volume
from bmcad.progress import Progress, counted
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.simulation.lesions import Lesion, places
from bmcad.training.cases import LESION, UNSURE
from bmcad.training.datasets import LabelledScan
from bmcad.training.scoring import score_scan, summarise

LESIONS_PER_PASS = 12


def masked(name: str, image: Volume, masker: BrainMasker) -> Scan:
    try:
        return masker.scan(image)
    except BmcadError as error:
        raise BmcadError(f"case {name}: {error}") from error


def evaluate(
    scans: Sequence[LabelledScan], model: Segmenter, masker: BrainMasker, progress: Progress, simulated: int = 0
) -> dict[str, Any]:
    """With `simulated`, each scan gets that many simulated lesions, and its real ones count for nothing."""
    scores = []
    for number, labelled in enumerate(counted(scans, "Scoring", progress)):
        image, labels = labelled.read()
        scan = masked(labelled.name, image, masker)
        counts = [min(LESIONS_PER_PASS, simulated - done) for done in range(0, simulated, LESIONS_PER_PASS)]
        passes = (_with_simulated(scan, labels, count, [number, index]) for index, count in enumerate(counts))
        scores += [
            score_scan(labelled.name, labelled.patient, model, *one) for one in (passes if counts else [(scan, labels)])
        ]
    return {"model": model.name, "keep_logit": model.point.keep_logit, "simulated": bool(simulated)} | summarise(scores)


def _with_simulated(scan: Scan, labels: Volume, count: int, seed: list[int]) -> tuple[Scan, Volume]:
    rng, brain = np.random.default_rng(seed), scan.brain
    image = brain.with_voxels(brain.voxels.copy())
    marks = (labels.resample(brain.grid, nearest=True).voxels > 0) * np.uint8(UNSURE)
    for index, centre in enumerate(places(brain, marks > 0, count, rng)):
        diameter_mm = rng.uniform(*[(3, 4.8), (5, 10), (3, 4.8), (10, 20)][index % 4])
        lesion = Lesion(tuple(centre), diameter_mm, rng.uniform(1.4, 2.2), int(rng.integers(2**31)))
        lesion.paint(image, median=1)
        box, mask = on_grid(lesion.field(), brain.grid)
        marks[box][mask & (brain.voxels[box] > 0)] = LESION
    return Scan(image, brain.with_voxels(brain.voxels > 0)), brain.with_voxels(marks)


def plot_froc(figures: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(6, 4.2), layout="constrained")
    axes = figure.subplots()
    curve = [(point["false_positives_per_scan"], point["sensitivity"] or 0) for point in figures["froc"]]
    axes.plot(*zip(*curve, strict=True), marker=".", label="by peak logit")
    point = figures["false_positives_per_scan"]["value"], figures["sensitivity"]["all"]["value"] or 0
    axes.plot(*point, "o", markersize=9, label="operating point")
    kind = "simulated lesions" if figures["simulated"] else "lesions"
    axes.set_title(f"{figures['model']}: {figures['lesions']} {kind} in {figures['scans']} scans")
    axes.set(xlabel="False positives a scan", ylabel="Lesion sensitivity", ylim=(0, 1.03))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=130)
