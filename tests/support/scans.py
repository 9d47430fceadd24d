"""Generated exams, and ways to read results back."""

from functools import cache

import numpy as np
from pydicom import Dataset, uid

from bmcad.dicom.files import read_instance
from bmcad.dicom.header import dataset_of
from bmcad.imaging.volume import UPRIGHT
from bmcad.simulation.head import generate_head, motion, scan
from bmcad.simulation.lesions import Lesion
from bmcad.simulation.series import mr_series

PLANES = {
    "axial": UPRIGHT,
    "sagittal": np.array([[-1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "coronal": np.array([[0.0, 0, 1], [1, 0, 0], [0, -1, 0]]),
}
RIGHT_FRONTAL, LEFT_PARIETAL, LEFT_FRONTAL = (-28.0, -38.0, 26.0), (30.0, 30.0, 34.0), (26.0, -44.0, 14.0)
LARGE, SHRUNK, NEW = (
    Lesion(RIGHT_FRONTAL, 20, 2.1, 2),
    Lesion(RIGHT_FRONTAL, 11, 2.1, 2),
    Lesion(LEFT_PARIETAL, 10, 2.1, 3),
)

head = cache(generate_head)


@cache
def volume(lesions=(LARGE,), person=1, moved=0, plane="axial", contrast=True, step_mm=2):
    move = motion(np.random.default_rng(moved)) if moved else None
    return scan(head(person, contrast), lesions, move=move, axes=PLANES[plane], spacing_mm=(step_mm, 1, 1), seed=moved)


def exam(*lesions, date="20260105", person=1, moved=0, **header):
    return mr_series(volume(lesions, person, moved), **{"StudyDate": date} | header)


def save(images, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{image.SOPInstanceUID}.dcm" for image in images]
    for image, path in zip(images, paths, strict=True):
        image.save_as(path, enforce_file_format=True)
    return [read_instance(path) for path in paths]


def enhanced(images, seed=0):
    """One enhanced multi-frame image with geometry for each frame, and the frames shuffled."""
    images = [images[index] for index in np.random.default_rng(seed).permutation(len(images))]
    moved = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "PixelData")
    result = dataset_of(**{element.keyword: element.value for element in images[0] if element.keyword not in moved})
    result.set_pixel_data(np.stack([image.pixel_array for image in images]), "MONOCHROME2", 16)
    result.SOPClassUID = uid.EnhancedMRImageStorage
    result.SharedFunctionalGroupsSequence = [Dataset()]
    result.PerFrameFunctionalGroupsSequence = [
        dataset_of(
            PlanePositionSequence=[dataset_of(ImagePositionPatient=image.ImagePositionPatient)],
            PlaneOrientationSequence=[dataset_of(ImageOrientationPatient=image.ImageOrientationPatient)],
            PixelMeasuresSequence=[dataset_of(PixelSpacing=image.PixelSpacing, SliceThickness=image.SliceThickness)],
        )
        for image in images
    ]
    return [result]


def content(dataset):
    for item in dataset.get("ContentSequence", []):
        yield item
        yield from content(item)


def named(report, meaning):
    return [
        item
        for item in content(report)
        if "ConceptNameCodeSequence" in item and item.ConceptNameCodeSequence[0].CodeMeaning == meaning
    ]


def conclusion(report):
    return named(report, "Conclusion")[0].TextValue


def is_report(dataset):
    return dataset.Modality == "SR"


def report_on(pacs, images, count=1):
    return pacs.wait_for(lambda one: is_report(one) and one.StudyInstanceUID == images[0].StudyInstanceUID, count, 120)[
        -1
    ]
