"""The facts that depend on one exam alone."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bmcad import limits
from bmcad.dicom.source import Source
from bmcad.errors import IncompleteError, UnsuitableError
from bmcad.imaging.surfaces import Surroundings
from bmcad.imaging.volume import Volume
from bmcad.pipeline.measure import measure_outline, point
from bmcad.pipeline.select_series import Choice
from bmcad.segmentation.detection import detect
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.storage.encoding import ExamFacts, Head
from bmcad.tracking.findings import Point, Outline

MAX_WEAK_SPOTS = 80


@dataclass(frozen=True, eq=False)
class Analysis:
    source: Source
    facts: ExamFacts
    head: Head
    spots: list[tuple[Outline, Volume]]


def outline(model: Segmenter, scan: Scan, source: Source, midline: Sequence[Point]) -> list[tuple[Outline, Volume]]:
    """The lesions, and then the strongest of the weak spots."""
    found = detect(model, scan)
    kept = sum(candidate.kept for candidate in found)
    if kept > limits.LESIONS:
        raise UnsuitableError(f"the model marks {kept} spots; over {limits.LESIONS} the result is not to be trusted")
    surroundings, spots = Surroundings(scan.brain, source.grid), []
    for one in found[: kept + MAX_WEAK_SPOTS]:
        surface = surroundings.surface_of(one.level_set) if one.kept else None
        spots.append(
            (measure_outline(one.level_set, one.confidence, one.kept, source, midline, surface), one.level_set)
        )
    return spots


def analyse(choice: Choice, scan: Scan, model: Segmenter) -> Analysis:
    source, brain = choice.source, scan.brain
    centre = brain.grid.to_lps(4 * np.argwhere(brain.voxels[::4, ::4, ::4] > 0).mean(0))
    midline = point(centre), point(brain.grid.axes[:, 2], 4)
    spots = outline(model, scan, source, midline)
    if choice.partial and not any(spot.kept for spot, _ in spots):
        raise IncompleteError("the images do not cover the brain, so finding no lesion in them says nothing")
    facts = ExamFacts(
        series_uid=source.series_uid,
        series=source.label,
        sequence=source.sequence,
        why_this_series=choice.why,
        fingerprint=source.fingerprint,
        model=model.name,
        partial=choice.partial,
        shape=source.shape,
        affine=source.affine,
        midline=midline,
        head_file=f"head-{uuid.uuid4().hex}.npz",
    )
    return Analysis(source, facts, Head.of(scan.box, brain), spots)
