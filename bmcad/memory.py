"""How bmcad's processes allocate and collect memory."""

import atexit
import ctypes
import gc
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def collect_less_often() -> None:
    """Imports and DICOM headers make many small objects and few cycles, so most collections find nothing."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def reuse_freed_memory() -> None:
    """By default glibc hands each large array back to the kernel, and the next one faults its pages in afresh."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_MMAP_THRESHOLD, 1 << 28), (M_TRIM_THRESHOLD, 1 << 30), (M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
