"""The facts that depend on one exam alone."""

import uuid
from dataclasses import dataclass

import numpy as np

from bmcad import limits
from bmcad.course.spots import describe, point
from bmcad.dicom.source import Source
from bmcad.errors import IncompleteError, UnsuitableError
from bmcad.findings import Spot
from bmcad.imaging.volume import Volume
from bmcad.pipeline.choice import Choice
from bmcad.segmentation.candidates import detect
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.tracker.facts import ExamFacts, Head

MAX_WEAK_SPOTS = 80


@dataclass(frozen=True, eq=False)
class Analysis:
    source: Source
    facts: ExamFacts
    head: Head
    spots: list[tuple[Spot, Volume]]


def analyse(choice: Choice, scan: Scan, model: Segmenter) -> Analysis:
    found, source, brain = detect(model, scan), choice.source, scan.brain
    kept = sum(candidate.kept for candidate in found)
    if kept > limits.LESIONS:
        raise UnsuitableError(f"the model marks {kept} spots; over {limits.LESIONS} the result is not to be trusted")
    if choice.partial and not kept:
        raise IncompleteError("the images do not cover the brain, so finding no lesion in them says nothing")
    centre = brain.grid.to_lps(4 * np.argwhere(brain.voxels[::4, ::4, ::4] > 0).mean(0))
    midline = point(centre), point(brain.grid.axes[:, 2], 4)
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
    spots = [
        (describe(one.field, one.confidence, one.kept, source, midline), one.field)
        for one in found[: kept + MAX_WEAK_SPOTS]
    ]
    return Analysis(source, facts, Head.of(scan.box, brain), spots)
