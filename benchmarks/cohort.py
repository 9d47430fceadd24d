"""Time and memory of `analyze` on a table, at two sizes: the first scan of each of some BCBM patients."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.node import BMCAD

SCANS = sorted(Path(os.environ["BMCAD_TEST_DATA"]).absolute().glob("bcbm/train/imagesTr/*-0_0000.nii.gz"))


def timed(name: str, table: Path, out: Path, *options: str) -> None:
    start = time.perf_counter()
    command = [*BMCAD, "analyze", str(table), "--out", str(out), *options]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_kb = os.wait4(process.pid, 0)[2].ru_maxrss
    print(f"{name}: {time.perf_counter() - start:.0f} s, {peak_kb / 1e6:.2f} GB in the largest process", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (4, 20):
            table = Path(scratch, f"{count}.csv")
            rows = (f"{number},2020-01-06,{path}" for number, path in enumerate(SCANS[:count]))
            table.write_text("\n".join(["patient,date,image", *rows]))
            timed(f"{count} patients", table, Path(scratch, str(count)))
        timed("The same again", table, Path(scratch, str(count)))
        timed("The same afresh, with two jobs", table, Path(scratch, "jobs"), "--jobs", "2")
