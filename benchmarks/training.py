"""Patches a second while the default recipe trains, on a GPU and on two cores."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import torch

from bmcad.memory import reuse_freed_memory
from bmcad.progress import silent
from bmcad.segmentation.device import describe, pick_device
from bmcad.training.cache import Cache
from bmcad.training.datasets import find_scans
from bmcad.training.learn import learn
from bmcad.training.recipes import RECIPES
from bmcad.training.splits import Split
from bmcad.training.train import pack_run

RECIPE = RECIPES["default"]
SCANS = 8
WARM_UP_SECONDS, TIMED_SECONDS = 10, 25


class EnoughError(Exception):
    pass


def patches_a_second(cache: Cache, device: torch.device) -> float:
    ends: list[float] = []

    def timed() -> list[float]:
        return [end for end in ends if end > ends[0] + WARM_UP_SECONDS]

    def on_step(*_: object) -> None:
        ends.append(time.perf_counter())
        if timed() and ends[-1] - timed()[0] > TIMED_SECONDS:
            raise EnoughError

    cache.checkpoint("").unlink(missing_ok=True)
    with suppress(EnoughError):
        learn(cache, device, on_step)
    return RECIPE.batch * (len(timed()) - 1) / (ends[-1] - timed()[0])


def main() -> None:
    reuse_freed_memory()
    scans, cores = find_scans(Path(os.environ["BMCAD_TEST_DATA"], "bcbm", "validation")), os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as scratch:
        split = Split([scans[:SCANS]], [scans[-1:]], [])
        cache = pack_run(split, RECIPE, Path(scratch), 0, pick_device(), silent)
        if torch.cuda.is_available():
            rate = patches_a_second(cache, pick_device())
            print(f"{describe(pick_device())}, with {len(cores)} cores: {rate:.1f} patches a second", flush=True)
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), sorted(cores)[:2])
        torch.set_num_threads(2)
        rate = patches_a_second(cache, pick_device("cpu"))
        print(f"{describe(pick_device('cpu'))}, on two cores: {rate:.1f} patches a second")


if __name__ == "__main__":
    main()
