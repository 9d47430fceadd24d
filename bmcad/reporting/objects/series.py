"""Two series on the analysed series' own slices, so that a viewer scrolls them with it: the prior, and the change.

Each is stored as one file, which holds every slice. `instances_in` makes the single-frame images that are sent.
"""

import datetime as dt

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from scipy import ndimage

from bmcad.dicom.header import dataset_of, derived_uid
from bmcad.dicom.source import Source
from bmcad.imaging.volume import Array, Volume
from bmcad.reporting.objects.common import Issue, decimals, image_plane, image_reference
from bmcad.reporting.pictures.images import Images
from bmcad.storage.heads import LEVELS_PER_MEDIAN

SERIES_KINDS = ("prior", "difference")
BRAIN_MEDIAN = 1000
"""Each exam is scaled so that its brain's median has this value."""
PRIOR_WINDOW, DIFFERENCE_WINDOW = (1200, 2400), (0, 1600)
"""Centre and width."""
RIM_VOXELS = 2
"""Around the brain, so that the difference shows the dura too."""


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
    dataset = _series(issue, kind, source, values.round(out=values).astype("<i2"))
    dataset.ImageType = ["DERIVED", "SECONDARY", "REFORMATTED" if kind == "prior" else "SUBTRACTION"]
    dataset.WindowCenter, dataset.WindowWidth = window
    dataset.DerivationDescription = dataset.ImageComments = derivation
    return issue.finish(dataset, title)


def _difference(images: Images, prior: Volume) -> Volume:
    """Zero outside the brain, and where the prior has no image."""
    now = images.head.levels
    before = prior.resample(now.grid, outside=np.nan).voxels
    is_compared = ndimage.maximum_filter(images.head.inside.voxels, 2 * RIM_VOXELS + 1) & (before > 0)
    return now.with_voxels(np.where(is_compared, now.voxels - before, np.float32(0)))


def _series(issue: Issue, kind: str, source: Source, pixels: Array) -> Dataset:
    dataset, grid = issue.blank(kind, uid.MRImageStorage), source.grid
    slices = [
        dataset_of(
            InstanceNumber=one.shown_number,
            ImagePositionPatient=decimals(grid.to_lps([index, 0, 0])),
            ReferencedImageSequence=[image_reference(one)],
        )
        for index, one in enumerate(source.slices)
    ]
    dataset.update(image_plane(source))
    dataset.update(
        dataset_of(
            BodyPartExamined="BRAIN",
            PatientPosition="",
            PositionReferenceIndicator="",
            ScanningSequence="RM",
            SequenceVariant="NONE",
            **dict.fromkeys(["ScanOptions", "MRAcquisitionType", "RepetitionTime", "EchoTime", "EchoTrainLength"]),
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=1,
            NumberOfFrames=len(slices),
            PerFrameFunctionalGroupsSequence=slices,
            PixelData=pixels.tobytes(),
        )
    )
    return dataset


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
