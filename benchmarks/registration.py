"""Known rigid motions of real heads, and pairs of different people."""

import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import torch

from bmcad.dicom.files import find_files, read_instance
from bmcad.dicom.stack import Stack
from bmcad.imaging.nifti import read_nifti
from bmcad.imaging.registration import register
from bmcad.imaging.volume import Array, Volume, apply
from bmcad.segmentation.brain import BrainMasker
from bmcad.simulation.head import motion, scan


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


def worst_error_mm(round_trip: Array, brain: Volume) -> float:
    points = brain.grid.to_lps(np.argwhere(brain.voxels > 0)[::500])
    return float(np.linalg.norm(apply(round_trip, points) - points, axis=1).max())


def main() -> None:
    masker = BrainMasker(torch.device("cpu"))
    heads = [real_head("remind-022", "t1-post"), real_head("proteas-p01", "2020-01-07/t1-post").binned(1)]
    heads += map(read_nifti, sorted(Path(os.environ["BMCAD_TEST_DATA"]).glob("glioma/*/t1c.nii.gz")))
    brains = [masker.scan(head).brain for head in heads]
    errors, alike = [], []
    for seed, index in enumerate([0, 0, 0, 0, 1, 1, 1, 1, *range(2, len(heads), 3)]):
        image, move = moved(heads[index], seed, degrees=(5, 12, 20, 25)[seed % 4], step_mm=(1, 5, 3)[seed % 3])
        found = register(masker.scan(image).brain, brains[index])
        errors.append(worst_error_mm(found.matrix @ move, brains[index]))
        alike.append(found.similarity)
    print(
        f"{len(errors)} known motions: worst point off by {np.median(errors):.2f} mm (median), {max(errors):.2f} (most)"
    )
    print(f"Their lowest similarity is {min(alike):.2f}")
    strangers = [register(first, second) for first, second in itertools.pairwise([*brains, brains[0]])]
    refused, highest = sum(not one.succeeded for one in strangers), max(one.similarity for one in strangers)
    print(f"{refused} of {len(strangers)} pairs of different people refused; their highest similarity is {highest:.2f}")


if __name__ == "__main__":
    main()
