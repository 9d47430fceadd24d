"""The exams that are timed: a real 1 mm whole head, and copies of it that stand for its follow-up."""

import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from pydicom import Dataset, dcmread, uid
from scipy import ndimage

from bmcad.dicom.files import find_files, read_instance
from bmcad.dicom.stack import Stack
from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.segmentation.brain import BrainMasker
from bmcad.simulation.head import generate_head, motion, scan
from bmcad.simulation.lesions import Lesion
from bmcad.simulation.series import mr_series

LARGE_SHAPE = (300, 512, 512)
VESSEL_VOXELS = 5
"""What is bright and narrower than this is taken for contrast."""
BRIGHTEST_TISSUE = 1.25
LESION_SITES = list(itertools.product((-40, -20, 0, 20, 40), (-44, -22, 0, 22, 44), (8, 30)))


@contextmanager
def _unpacked(archive: str, series: str) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory() as scratch:
        files = find_files([Path(os.environ["BMCAD_TEST_DATA"], "dicom", f"{archive}.zip")], Path(scratch))
        yield [path for path in files if path.match(f"{series}/*")]


def real_head(archive: str, series: str) -> Volume:
    with _unpacked(archive, series) as paths:
        return Stack.build(list(filter(None, map(read_instance, paths)))).load().as_floats()


def as_a_new_study(archive: str, series: str) -> list[Dataset]:
    """A real series under new UIDs, since an archive spares itself an image that it has."""
    with _unpacked(archive, series) as paths:
        images, study_uid, series_uid = list(map(dcmread, paths)), uid.generate_uid(), uid.generate_uid()
    for image in images:
        image.StudyInstanceUID, image.SeriesInstanceUID, image.SOPInstanceUID = (
            study_uid,
            series_uid,
            uid.generate_uid(),
        )
    return images


def moved(image: Volume, seed: int, degrees: float, step_mm: float) -> tuple[Volume, Array]:
    """The head scanned again, turned about its centre and far from its first origin, with other contrast."""
    rng, centre = np.random.default_rng(seed), np.eye(4)
    centre[:3, 3] = -image.grid.corners_lps_mm.mean(0)
    move = motion(rng, degrees, shift_mm=200) @ centre
    median = np.median(image.voxels[image.voxels > image.voxels.mean()])
    other = image.with_voxels(400 * (np.maximum(image.voxels, 0) / median) ** rng.uniform(0.75, 1.3))
    return scan(other, move=move, axes=image.grid.nearest_upright_axes(), spacing_mm=(step_mm, 1, 1), seed=seed), move


def before_contrast(image: Volume) -> Volume:
    """A simulated pre-contrast T1: the enhancement is taken out of the brain, and the head has moved a little."""
    inside = BrainMasker(torch.device("cpu")).scan(image).mask.resample(image.grid).voxels > 0.1
    median = np.median(image.voxels[inside])
    plain = np.minimum(ndimage.grey_opening(image.voxels, VESSEL_VOXELS) + 0.15 * median, BRIGHTEST_TISSUE * median)
    unenhanced = image.with_voxels(np.where(inside, np.minimum(image.voxels, plain), image.voxels))
    centre = np.eye(4)
    centre[:3, 3] = image.grid.corners_lps_mm.mean(0)
    move = centre @ motion(np.random.default_rng(0), degrees=2, shift_mm=2) @ np.linalg.inv(centre)
    return unenhanced.moved(move).resample(image.grid)


def enlarged(image: Volume) -> Volume:
    steps_mm = image.grid.affine[:3, :3] * image.grid.shape / LARGE_SHAPE
    return image.resample(Grid.build(LARGE_SHAPE, steps_mm, image.grid.affine[:3, 3]))


def course(head: Volume, follow_ups: int) -> list[tuple[Volume, Volume]]:
    """The baseline and each follow-up, after contrast and before. No two have the same shape or voxels."""
    images = [head, *(moved(head, seed, degrees=8, step_mm=1)[0] for seed in range(follow_ups))]
    return [(image, before_contrast(image)) for image in images]


def studies(exams: Iterable[Sequence[Volume]]) -> list[list[Dataset]]:
    """A month apart. Each has a post-contrast T1, and perhaps a pre-contrast one."""
    made = []
    for month, (post, *before) in enumerate(exams, 1):
        same = {"StudyInstanceUID": uid.generate_uid(), "StudyDate": f"2026{month:02}05"}
        made.append(mr_series(post, **same))
        for pre in before:
            made[-1] += mr_series(pre, SeriesDescription="T1 MPRAGE PRE", SeriesNumber=4, **same)
    return made


def with_lesions(count: int, diameter_mm: float, seed: int = 0) -> Volume:
    """A generated head with up to 50 simulated lesions, turned by a few degrees."""
    lesions = [Lesion(site, diameter_mm, 2, number) for number, site in enumerate(LESION_SITES[:count])]
    return scan(generate_head(7), lesions, move=motion(np.random.default_rng(seed)), seed=seed)
