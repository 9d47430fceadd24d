"""The named region against the treating team's contour names, in bcbm/locations.csv.

Usage: python -m benchmarks.places
"""

import csv
import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from bmcad.imaging.places import Place
from bmcad.segmentation.locator import Locator
from bmcad.segmentation.model import Scan
from bmcad.training.datasets import find_scans

FOLDERS = ("train", "validation", "test")


def named_places(bcbm: Path, folders: Collection[str]) -> Iterator[tuple[dict[str, str], Place, str]]:
    """Each row, with the place and side that bmcad gives to its point."""
    locator = Locator(torch.device("cpu"))
    scans = {scan.name: scan for folder in folders for scan in find_scans(bcbm / folder)}
    with (bcbm / "locations.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["folder"] in folders]
    for case, own in groupby(rows, lambda row: row["case"]):
        places = locator(Scan.stripped(scans[case].read()[0]).brain)
        for row in own:
            centre = np.array([float(row[key]) for key in ("l_mm", "p_mm", "s_mm")])
            yield row, places.place_of(centre, radius_mm=0), places.side_of(centre)


if __name__ == "__main__":
    agreeing, total = Counter[str](), Counter[str]()
    for row, place, side in named_places(Path(os.environ["BMCAD_TEST_DATA"]) / "bcbm", FOLDERS):
        agrees = place.region == row["region"]
        total.update([row["folder"], "all"])
        agreeing.update([row["folder"], "all"] if agrees else [])
        if not agrees:
            print(
                row["folder"], row["case"], row["contour_name"], "is", side, place.region, place.name, file=sys.stderr
            )
    for name in (*FOLDERS, "all"):
        print(f"{name}: {agreeing[name]} of {total[name]} ({agreeing[name] / max(total[name], 1):.0%})")
