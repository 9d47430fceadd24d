"""Allocator settings for processes that work on whole volumes."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def reuse_freed_memory() -> None:
    """By default glibc hands each large array back to the kernel, and the next one faults its pages in afresh."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_MMAP_THRESHOLD, 1 << 28), (M_TRIM_THRESHOLD, 1 << 30), (M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
