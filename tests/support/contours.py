"""Structure sets and segmentations as planning systems and viewers write them."""

import highdicom
import numpy as np
from pydicom import FileMetaDataset, uid
from pydicom.sr.codedict import codes

from bmcad.dicom.header import dataset_of


def ball_contours(centre, radius_mm, step_mm=1.0, axes=None):
    """In planes across the last of the axes, one of them through the centre."""
    across, down, normal = np.eye(3) if axes is None else axes
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)[:, None]
    circle = np.cos(angles) * across + np.sin(angles) * down
    heights = np.arange(-100, 100) * step_mm
    return [centre + h * normal + np.sqrt(radius_mm**2 - h**2) * circle for h in heights if abs(h) < radius_mm]


def beside(image, sop_class, modality, **elements):
    """An object of the image's patient and study."""
    copied = {key: image.get(key) for key in ("PatientID", "PatientName", "PatientBirthDate", "StudyInstanceUID")}
    uids = {"SOPInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid()}
    made = dataset_of(**copied | uids | {"SOPClassUID": sop_class, "Modality": modality} | elements)
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return made


def structure_set(image, *regions, names_series=True):
    """Each region is (name, type, contours)."""

    def contour(points):
        kind = "CLOSED_PLANAR" if len(points) > 1 else "POINT"
        return dataset_of(ContourGeometricType=kind, ContourData=[f"{value:.2f}" for value in np.ravel(points)])

    frame, numbered = dataset_of(FrameOfReferenceUID=image.FrameOfReferenceUID), list(enumerate(regions, 1))
    if names_series:
        series = dataset_of(SeriesInstanceUID=image.SeriesInstanceUID)
        frame.RTReferencedStudySequence = [dataset_of(RTReferencedSeriesSequence=[series])]
    return beside(
        image,
        uid.RTStructureSetStorage,
        "RTSTRUCT",
        ReferencedFrameOfReferenceSequence=[frame],
        StructureSetROISequence=[dataset_of(ROINumber=key, ROIName=one[0]) for key, one in numbered],
        RTROIObservationsSequence=[
            dataset_of(ReferencedROINumber=key, RTROIInterpretedType=one[1]) for key, one in numbered
        ],
        ROIContourSequence=[
            dataset_of(ReferencedROINumber=key, ContourSequence=list(map(contour, one[2]))) for key, one in numbered
        ],
    )


def segmentation(images, labels, kind, names):
    lesion = codes.SCT.MorphologicallyAbnormalStructure, codes.SCT.Tissue, "MANUAL"
    segments = [highdicom.seg.SegmentDescription(key, name, *lesion) for key, name in enumerate(names, 1)]
    uids = uid.generate_uid(), 50, uid.generate_uid(), 1
    return highdicom.seg.Segmentation(images, labels, kind, segments, *uids, "Viewer", "Viewer", "1", "1")
