"""Two series on the analysed series' own slices, so that a viewer scrolls them with it: the prior, and the change.

Each is stored as one file, which holds every slice. `instances_in` makes the single-frame images that are sent.
"""

import datetime as dt

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from bmcad.dicom.source import Source
from bmcad.imaging.filters import dilated
from bmcad.imaging.volume import Volume
from bmcad.reporting.objects.common import Issue, image_reference, orientation, pixel_measures, pixel_module, position
from bmcad.reporting.pictures.images import Images
from bmcad.storage.heads import LEVELS_PER_MEDIAN
from bmcad.uids import derived_uid

SERIES_KINDS = ("prior", "difference")
BRAIN_MEDIAN = 1000
"""Each exam is scaled so that its brain's median has this value."""
PRIOR_WINDOW, DIFFERENCE_WINDOW = (1200, 2400), (0, 1600)
"""Centre and width."""
RIM_VOXELS = 2
"""Around the brain, so that the difference shows the dura too."""
UNKNOWN_OF_A_DERIVED_IMAGE = (
    "PatientPosition", "PositionReferenceIndicator", "ScanOptions", "MRAcquisitionType", "RepetitionTime", "EchoTime",
    "EchoTrainLength",
)  # fmt: skip


def build_series(kind: str, issue: Issue, source: Source, images: Images, prior_date: dt.date) -> Dataset:
    assert images.prior is not None
    assert images.to_prior is not None
    prior = images.prior.levels.moved(np.linalg.inv(images.to_prior))
    if kind == "prior":
        shown, window, title = prior, PRIOR_WINDOW, f"prior {prior_date}"
        derivation = f"The exam of {prior_date}, aligned with this one. It is not an image of this study's date."
    else:
        shown, window, title = _difference(images, prior), DIFFERENCE_WINDOW, f"minus {prior_date}"
        derivation = f"This exam minus that of {prior_date}. Bright is more enhancement now, and dark is less."
    values = shown.resample(source.grid).voxels
    values *= BRAIN_MEDIAN / LEVELS_PER_MEDIAN
    slices = [
        {
            "InstanceNumber": one.shown_number,
            "ReferencedImageSequence": [image_reference(one)],
            **position(source, index),
        }
        for index, one in enumerate(source.slices)
    ]
    dataset = issue.build(
        kind,
        uid.MRImageStorage,
        title,
        **pixel_module(source.shape[1], source.shape[2], bits=16, is_signed=True),
        **pixel_measures(source),
        **orientation(source),
        **dict.fromkeys(UNKNOWN_OF_A_DERIVED_IMAGE),
        Modality="MR",
        FrameOfReferenceUID=source.frame_of_reference_uid,
        ImageType=["DERIVED", "SECONDARY", "REFORMATTED" if kind == "prior" else "SUBTRACTION"],
        DerivationDescription=derivation,
        ImageComments=derivation,
        WindowCenter=window[0],
        WindowWidth=window[1],
        BodyPartExamined="BRAIN",
        ScanningSequence="RM",
        SequenceVariant="NONE",
        NumberOfFrames=len(slices),
        PerFrameFunctionalGroupsSequence=slices,
    )
    dataset.add_new("PixelData", "OW", values.round(out=values).astype("<i2").tobytes())
    return dataset


def _difference(images: Images, prior: Volume) -> Volume:
    """Zero outside the brain, and where the prior has no image."""
    now = images.head.levels
    before = prior.resample(now.grid, outside=np.nan).voxels
    is_compared = dilated(images.head.inside.voxels, 2 * RIM_VOXELS + 1) & (before > 0)
    return now.with_voxels(np.where(is_compared, now.voxels - before, np.float32(0)))


def instances_in(stored: Dataset) -> list[Dataset]:
    """The images of a stored series, with the same UIDs each time. Any other object is its own one instance."""
    if stored.SOPClassUID != uid.MRImageStorage:
        return [stored]
    own = ("NumberOfFrames", "PerFrameFunctionalGroupsSequence", "PixelData", "SOPInstanceUID")
    shared = {element.tag: element for element in stored if element.keyword not in own}
    images, length = [], 2 * stored.Rows * stored.Columns
    for index, frame in enumerate(stored.PerFrameFunctionalGroupsSequence):
        image = Dataset(shared | {element.tag: element for element in frame})
        image.SOPInstanceUID = derived_uid(stored.SOPInstanceUID, index)
        image.add_new("PixelData", "OW", stored.PixelData[index * length : (index + 1) * length])
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        images.append(image)
    return images
