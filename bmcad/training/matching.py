"""A model's output on one scan, set against the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cc3d
import numpy as np

from bmcad.imaging.boxes import Array
from bmcad.imaging.components import LEVEL_SET_MARGIN, labelled_parts, level_set_of
from bmcad.imaging.distance import surface_distances_mm
from bmcad.imaging.measure import measure, on_grid, overlap
from bmcad.imaging.volume import Volume
from bmcad.segmentation.candidates import Candidate
from bmcad.segmentation.detection import detect
from bmcad.segmentation.marks import LESION
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.training.packing import SPECK_MM3

LOGIT_RANGE = (-30, 30)
LOGIT_BINS = 600


@dataclass(frozen=True)
class Voxels:
    shared: float = 0
    labelled: float = 0
    outlined: float = 0

    def __add__(self, other: Voxels) -> Voxels:
        return Voxels(self.shared + other.shared, self.labelled + other.labelled, self.outlined + other.outlined)

    @property
    def dice(self) -> float:
        return 2 * self.shared / (self.labelled + self.outlined)


@dataclass(frozen=True)
class TrueLesion:
    long_axis_mm: float
    volume_mm3: float
    centroid_lps_mm: list[float]
    score: float
    """Of the strongest candidate that touches it."""
    outlined_mm: float | None
    """The long axis of the kept outline that covers most of it; None if it was missed."""
    voxels: Voxels
    outlined_mm3: float | None = None
    """Of the kept outlines, counted in the labels' voxels."""
    surface_distances_mm: tuple[float, float] | None = None
    """From those: the mean, and the 95th percentile."""

    @property
    def found(self) -> bool:
        return self.outlined_mm is not None


@dataclass(frozen=True)
class JudgedCandidate:
    """A candidate that touches a lesion, or no label at all."""

    is_lesion: bool
    long_axis_mm: float
    centroid_lps_mm: list[float]
    peak_logit: float
    volume_mm3: float
    score: float
    confidence: float
    kept: bool
    voxels: int


@dataclass(frozen=True, eq=False)
class ScanScore:
    name: str
    patient: str
    lesions: list[TrueLesion]
    candidates: list[JudgedCandidate]
    histograms: Array
    """Of the brain's logits, outside and inside lesions."""

    @property
    def false_positives(self) -> list[JudgedCandidate]:
        return [judged for judged in self.candidates if judged.kept and not judged.is_lesion]

    def voxels(self, from_mm: float = 0, below_mm: float = np.inf) -> Voxels:
        """Of the lesions and false positives whose long axis is in that range."""
        false = sum(judged.voxels for judged in self.false_positives if from_mm <= judged.long_axis_mm < below_mm)
        true = (lesion.voxels for lesion in self.lesions if from_mm <= lesion.long_axis_mm < below_mm)
        return sum(true, Voxels(outlined=false))

    @property
    def dice(self) -> float | None:
        return self.voxels().dice if self.lesions else None


def score_scan(
    name: str, patient: str, model: Segmenter, scan: Scan, labels: Volume, exact: Sequence[Volume] = ()
) -> tuple[ScanScore, list[Candidate]]:
    """Also returns the candidates that were judged. `exact` holds simulated lesions' true outlines.

    A lesion that a kept candidate touches is found.
    """
    logits, grid = model.logits(scan), labels.grid
    least_voxels = max(round(SPECK_MM3 / grid.voxel_mm3), 1)
    truth, count = cc3d.connected_components(cc3d.dust(labels.voxels == LESION, least_voxels), return_N=True)
    found, candidates, overlaps = [], [], []
    for candidate in detect(model, scan, logits):
        box, mask = on_grid(candidate.level_set, grid)
        counts = np.bincount(truth[box][mask], minlength=count + 1)[1:]
        unsure = np.count_nonzero(labels.voxels[box][mask]) - counts.sum()
        if counts.any() or not unsure:
            candidates.append(_judged(candidate, bool(counts.any()), int(mask.sum() - unsure)))
            overlaps.append(counts)
            found.append(candidate)

    lesions = []
    for index, (box, own) in enumerate(labelled_parts(truth, LEVEL_SET_MARGIN)):
        label = level_set_of(own, grid.crop(box))
        touching = [
            (judged, int(counts[index]), counts[index] / counts.sum())
            for judged, counts in zip(candidates, overlaps, strict=True)
            if counts[index]
        ]
        lesion = _true_lesion(label, next((one for one in exact if overlap(label, one)), label), touching)
        if kept := [one.level_set for one, counts in zip(found, overlaps, strict=True) if one.kept and counts[index]]:
            outlined_mm3 = round(lesion.voxels.outlined * grid.voxel_mm3, 1)
            lesion = replace(
                lesion, outlined_mm3=outlined_mm3, surface_distances_mm=surface_distances_mm(label, kept, grid)
            )
        lesions.append(lesion)
    return ScanScore(name, patient, lesions, candidates, _histograms(logits, scan, labels)), found


def _judged(candidate: Candidate, is_lesion: bool, voxels: int) -> JudgedCandidate:
    size = measure(candidate.level_set)
    return JudgedCandidate(
        is_lesion=is_lesion,
        long_axis_mm=round(size.long_axis_mm, 1),
        centroid_lps_mm=size.centroid_lps_mm.round(1).tolist(),
        peak_logit=candidate.peak_logit,
        volume_mm3=float(candidate.volume_mm3),
        score=candidate.score,
        confidence=candidate.confidence,
        kept=candidate.kept,
        voxels=voxels,
    )


def _true_lesion(label: Volume, outline: Volume, touching: Sequence[tuple[JudgedCandidate, int, float]]) -> TrueLesion:
    """Each touching candidate comes with the voxels in common, and the part of it that is this lesion's alone."""
    size, labelled = measure(outline), int((label.voxels > 0).sum())
    kept = [(judged, shared, part) for judged, shared, part in touching if judged.kept]
    return TrueLesion(
        long_axis_mm=round(size.long_axis_mm, 1),
        volume_mm3=round(labelled * label.grid.voxel_mm3, 1),
        centroid_lps_mm=size.centroid_lps_mm.round(1).tolist(),
        score=max((judged.score for judged, _, _ in touching), default=-np.inf),
        outlined_mm=max(kept, key=lambda one: one[1])[0].long_axis_mm if kept else None,
        voxels=sum(
            (Voxels(shared, 0, judged.voxels * part) for judged, shared, part in kept), Voxels(labelled=labelled)
        ),
    )


def _histograms(logits: Volume, scan: Scan, labels: Volume) -> Array:
    brain = scan.brain.resample(logits.grid, nearest=True).voxels > 0
    marks, values = labels.resample(logits.grid, nearest=True).voxels[brain], logits.voxels[brain].clip(*LOGIT_RANGE)
    return np.array([np.histogram(values[marks == mark], LOGIT_BINS, LOGIT_RANGE)[0] for mark in (0, LESION)])
