"""The lesions as a BINARY Segmentation on the source's own grid."""

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from bmcad import __version__
from bmcad.dicom.source import Source
from bmcad.imaging.volume import Array
from bmcad.reporting.lesion_words import location
from bmcad.reporting.narrative import SHORT_DISCLAIMER
from bmcad.reporting.objects import codes, common
from bmcad.reporting.objects.common import Issue, decimals, image_plane, image_reference, instance_references
from bmcad.reporting.pictures.canvas import ROLE_COLOURS
from bmcad.tracking.findings import Findings

ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


def build_seg(issue: Issue, source: Source, findings: Findings, labels: Array) -> Dataset:
    """`labels` holds i + 1 for `findings.shown[i]`. Segments count from 1; their names carry the lesion numbers."""
    algorithm = hd.AlgorithmIdentificationSequence(
        "bmcad", ARTIFICIAL_INTELLIGENCE, __version__, parameters={"model": findings.model}
    )
    segments = [
        hd.seg.SegmentDescription(
            segment_number=segment,
            segment_label=f"Lesion {lesion.number}",
            segmented_property_category=common.ALTERED_STRUCTURE,
            segmented_property_type=common.METASTASIS if findings.metastases_established else common.ENHANCING_LESION,
            algorithm_type="SEMIAUTOMATIC" if lesion.outlined_by_reader else "AUTOMATIC",
            algorithm_identification=algorithm,
            tracking_uid=lesion.tracking_uid,
            tracking_id=f"Lesion {lesion.number}",
            anatomic_regions=[codes.site_of(lesion.place)],
            display_color=hd.color.CIELabColor.from_rgb(*ROLE_COLOURS[findings.emphasis(lesion)]),
        )
        for segment, lesion in enumerate(findings.shown, 1)
    ]
    for segment, lesion in zip(segments, findings.shown, strict=True):
        segment.SegmentDescription = location(lesion)
        if side := codes.SIDES.get(lesion.side):
            segment.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [codes.coded(side)]
    used = np.flatnonzero(labels.any(axis=(1, 2))).tolist()
    seg = hd.seg.Segmentation(
        source_images=[_tidy_slice(issue, source, index) for index in used],
        pixel_array=labels[used],
        segmentation_type="BINARY",
        segment_descriptions=segments,
        content_label="BMCAD",
        content_description=f"Enhancing lesions: {SHORT_DISCLAIMER}",
        content_creator_name="bmcad^automatic",
        **issue.arguments("seg"),
    )
    stand_ins = [
        frame.DerivationImageSequence[0].SourceImageSequence[0] for frame in seg.PerFrameFunctionalGroupsSequence
    ]
    indices = [int(stand_in.ReferencedSOPInstanceUID.rpartition(".")[2]) for stand_in in stand_ins]
    for stand_in, index in zip(stand_ins, indices, strict=True):
        stand_in.update(image_reference(source.slices[index]))
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = instance_references(source)
    seg.pop("SourceImageSequence", None)
    return issue.finish(seg, "lesions")


def _tidy_slice(issue: Issue, source: Source, index: int) -> Dataset:
    """highdicom refuses much that scanners write, so it gets regular single-frame slices, named by their index."""
    grid = source.grid
    dataset = issue.stand_in(source.series_uid, uid.MRImageStorage, f"2.25.1.{index}")
    dataset.update(image_plane(source))
    (dataset.SpacingBetweenSlices,) = decimals(np.abs(grid.affine[:3, :1].T @ np.cross(*grid.axes.T[1:])))
    dataset.ImagePositionPatient = decimals(grid.to_lps([index, 0, 0]))
    return dataset
