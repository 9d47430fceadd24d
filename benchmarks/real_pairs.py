"""Registration and linking on real change: the patients of bcbm/test and bcbm/validation who have several plans.

Usage: python -m benchmarks.real_pairs FOLDER

The plans have no dates, so their order is the data set's. FOLDER keeps the analyses.
"""

import itertools
import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.repeats import DATA, Trials, category
from bmcad.imaging.registration import register
from bmcad.imaging.volume import Volume, apply
from bmcad.memory import reuse_freed_memory
from bmcad.segmentation.model import Scan
from bmcad.training.datasets import find_scans
from bmcad.training.labelled import LabelledScan
from tests.support.spoilings import averaged, with_mass

MASS_MM = 58
MASS_FROM_CENTRE_MM = np.array([28, -12, 12])


def thick(image: Volume, first: int) -> Volume:
    """On slices of 7.5 mm."""
    return Scan.stripped(averaged(image, 3, first)).brain


def link(trials: Trials, pairs: list[tuple[LabelledScan, LabelledScan]]) -> None:
    categories: Counter[str] = Counter()
    apart_mm, limited = [], 0
    for pair in pairs:
        course = trials.course(*(trials.analysed(scan.name, lambda scan=scan: scan.read()[0]) for scan in pair))
        before, after = course.findings.values()
        categories[category(after)] += 1
        limited += bool(after.quality)
        alignment = list(course.history.links.values())[-1]
        sites = {lesion.number: lesion.site_lps_mm for lesion in before.shown}
        linked = [lesion for lesion in after.shown if lesion.number in sites and alignment]
        apart_mm += [math.dist(apply(alignment.matrix, one.site_lps_mm), sites[one.number]) for one in linked]
        categories["not aligned"] += not alignment
    counts = ", ".join(f"{count} {name}" for name, count in categories.items())
    print(f"{len(pairs)} real pairs: {counts}; {limited} with a note on quality")
    print(f"{len(apart_mm)} links: centres {np.median(apart_mm):.1f} mm apart (median), {max(apart_mm):.1f} at most")


def main(folder: Path) -> None:
    reuse_freed_memory()
    scans = [scan for part in ("test", "validation") for scan in find_scans(DATA / "bcbm" / part)]
    pairs = [(one, other) for one, other in itertools.pairwise(scans) if one.patient == other.patient]
    link(Trials(folder), pairs)
    plain = collapsed = 0
    for earlier, later in ((one.read()[0], other.read()[0]) for one, other in pairs):
        massive = with_mass(earlier, earlier.grid.corners_lps_mm.mean(0) + MASS_FROM_CENTRE_MM, MASS_MM)
        plain += register(thick(later, 1), thick(earlier, 0)).succeeded
        collapsed += register(thick(later, 1), thick(massive, 0)).succeeded
    print(f"On thick slices {plain} are aligned, and {collapsed} after a simulated mass of {MASS_MM} mm has collapsed")
    brains = [thick(scan.read()[0], 0) for scan in {scan.patient: scan for scan in scans}.values()]
    refused = sum(not register(*strangers).succeeded for strangers in itertools.pairwise(brains))
    print(f"On thick slices {refused} of {len(brains) - 1} pairs of different people are refused")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
