"""The steps that need one exam alone, where it is a NIfTI image and not a study of DICOM."""

import datetime as dt
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bmcad import limits
from bmcad.dicom.header import TABLE_ISSUER, Study, dataset_of
from bmcad.dicom.series_words import Reading, Verdict
from bmcad.dicom.source import Source
from bmcad.dicom.stack import check_step
from bmcad.errors import BmcadError, UnsuitableError
from bmcad.imaging.components import LEVEL_SET_MARGIN, components, level_set_of
from bmcad.imaging.nifti import read_nifti
from bmcad.imaging.volume import Volume
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.other_series import align
from bmcad.pipeline.record import Analysis
from bmcad.pipeline.select_series import Choice
from bmcad.segmentation.candidates import MIN_VOLUME_MM3, Candidate
from bmcad.segmentation.marks import LESION
from bmcad.segmentation.masks import read_with_mask
from bmcad.segmentation.model import Scan
from bmcad.storage.heads import Head
from bmcad.tracking.exam_facts import GIVEN_OUTLINES, AlignedSeries, Role
from bmcad.uids import derived_uid

NAMED_AS_T1C = Reading(Verdict.POST, "it was given as a post-contrast T1")
PRE_CONTRAST_UNUSED = (
    "The pre-contrast image is not used: it could not be aligned, lacks part of the brain, or enhances."
)


def study_of(patient_id: str, date: dt.date, name: str) -> Study:
    """The same patient, date and name always give the same study."""
    header = {"PatientID": patient_id, "IssuerOfPatientID": TABLE_ISSUER, "StudyDate": f"{date:%Y%m%d}"}
    return Study.read(dataset_of(StudyInstanceUID=derived_uid(name, f"{patient_id} {date}"), **header))


def choose_image(pipeline: Pipeline, study: Study, scan: Scan, label: str) -> Choice:
    """It must pass the tests of a series that says that it is a post-contrast T1."""
    grid = (scan.original or scan.head).grid
    source = Source.of_image(grid, derived_uid(study.uid, "image"), label)
    check_step(source.slice_mm)
    return pipeline.chooser.look(NAMED_AS_T1C, scan, source, final=True)


def examine_image(
    pipeline: Pipeline, study: Study, path: Path, pre_contrast: Path | None, mask: Path | None, labels: Sequence[int]
) -> Analysis:
    """With a mask, the model is not asked. `labels` are those of the mask that are lesions, if the user says."""
    marks, remarks = None, []
    if mask:
        image, marks, taken = read_with_mask(path, mask, labels)
        remarks.append(f"The outlines were given, and are not the model's: {taken} of {mask.name}.")
    else:
        image = read_nifti(path)
    before = read_nifti(pre_contrast) if pre_contrast else None
    scan = pipeline.chooser.masker.scan(image)
    choice = choose_image(pipeline, study, scan, path.name)

    def align_others(head: Head) -> tuple[AlignedSeries, ...]:
        if before and pre_contrast:
            source = Source.of_image(before.grid, derived_uid(study.uid, "pre-contrast"), pre_contrast.name)
            with suppress(BmcadError):
                if aligned := align(pipeline.store, study.uid, source, before, Verdict.PRE, head, {Role.PRE_CONTRAST}):
                    return (aligned,)
            remarks.append(PRE_CONTRAST_UNUSED)
        return ()

    candidates = given_outlines(marks) if marks else None
    analysis = pipeline.analyse(study, choice, candidates, align_others, GIVEN_OUTLINES if marks else None)
    return replace(analysis, facts=replace(analysis.facts, remarks=tuple(remarks)))


def given_outlines(marks: Volume) -> list[Candidate]:
    """Each separate part of the lesions' label, the largest first."""
    found = []
    for box, own in components(marks.voxels == LESION, LEVEL_SET_MARGIN):
        if (volume_mm3 := own.sum() * marks.grid.voxel_mm3) >= MIN_VOLUME_MM3:
            level_set = level_set_of(own, marks.grid.crop(box))
            found.append(Candidate(level_set, math.inf, volume_mm3, score=math.inf, confidence=1, kept=True))
        if len(found) > limits.LESIONS:
            raise UnsuitableError(f"its mask has over {limits.LESIONS} separate parts")
    return sorted(found, key=lambda one: -one.volume_mm3)
