"""The exams that are timed: a real 1 mm whole head, and copies of it that stand for its follow-up."""

import os
import tempfile
from pathlib import Path

import numpy as np
import torch
from pydicom import Dataset, uid
from scipy import ndimage

from bmcad.dicom.files import find_files, read_instance
from bmcad.dicom.stack import Stack
from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.segmentation.brain import BrainMasker
from bmcad.simulation.head import motion, scan
from bmcad.simulation.series import mr_series

LARGE_SHAPE = (300, 512, 512)
VESSEL_VOXELS = 5
"""What is bright and narrower than this is taken for contrast."""
BRIGHTEST_TISSUE = 1.25


def real_head(archive: str, series: str) -> Volume:
    with tempfile.TemporaryDirectory() as scratch:
        files = find_files([Path(os.environ["BMCAD_TEST_DATA"], "dicom", f"{archive}.zip")], Path(scratch))
        return Stack.build(
            list(filter(None, (read_instance(path) for path in files if path.match(f"{series}/*"))))
        ).load()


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


def study(post: Volume, pre: Volume, month: int) -> list[Dataset]:
    same = {
        "StudyInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(),
        "StudyDate": f"2026{month:02}05",
    }
    return mr_series(pre, SeriesDescription="T1 MPRAGE PRE", SeriesNumber=4, **same) + mr_series(post, **same)
