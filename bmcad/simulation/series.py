"""A volume written out as a DICOM MR series."""

from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from bmcad.dicom.header import dataset_of
from bmcad.imaging.volume import Volume


def mr_series(volume: Volume, **header: Any) -> list[Dataset]:
    """One image a slice. Keywords replace header values, and None removes one."""
    grid = volume.grid
    step_mm, row_mm, column_mm = grid.spacing_mm.round(6).tolist()
    common = {
        "SOPClassUID": uid.MRImageStorage,
        "Modality": "MR",
        "Manufacturer": "bmcad simulation",
        "PatientName": "Generated^Patient",
        "PatientID": "GENERATED-1",
        "PatientBirthDate": "19600101",
        "PatientSex": "O",
        "StudyInstanceUID": uid.generate_uid(),
        "StudyDate": "20260105",
        "StudyTime": "090000",
        "StudyID": "1",
        "StudyDescription": "MR brain, generated",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "SeriesInstanceUID": uid.generate_uid(),
        "SeriesNumber": 5,
        "SeriesDescription": "T1 MPRAGE POST",
        "FrameOfReferenceUID": uid.generate_uid(),
        "PositionReferenceIndicator": "",
        "BodyPartExamined": "BRAIN",
        "PatientPosition": "HFS",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "ScanningSequence": "GR",
        "SequenceVariant": "MP",
        "ScanOptions": "",
        "MRAcquisitionType": "3D",
        "RepetitionTime": 8,
        "EchoTime": 3,
        "EchoTrainLength": 1,
        "ImageOrientationPatient": np.concatenate([grid.axes[:, 2], grid.axes[:, 1]]).round(8).tolist(),
        "PixelSpacing": [row_mm, column_mm],
        "SliceThickness": step_mm,
        "WindowCenter": 450,
        "WindowWidth": 900,
    } | header
    images = []
    for index, pixels in enumerate(volume.voxels):
        image = dataset_of(**{keyword: value for keyword, value in common.items() if value is not None})
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        image.InstanceNumber = index + 1
        image.ImagePositionPatient = grid.to_lps([index, 0, 0]).round(5).tolist()
        image.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 16)
        image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
        images.append(image)
    return images
