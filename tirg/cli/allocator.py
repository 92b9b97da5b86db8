"""Tunes the process's memory management. That is a command's to do, never a library's."""

import atexit
import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def collect_seldom() -> None:
    """Importing torch makes a million lasting objects, and each full collection walks them all."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, which then zeroes them again for the next step."""
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
