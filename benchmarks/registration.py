"""Known rigid motions of real heads, and pairs of different people."""

import itertools
import os
from pathlib import Path

import numpy as np
import torch

from benchmarks.exams import moved, real_head
from bmcad.imaging.nifti import read_nifti
from bmcad.imaging.registration import register
from bmcad.imaging.volume import Array, Volume, apply
from bmcad.segmentation.brain import BrainMasker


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
