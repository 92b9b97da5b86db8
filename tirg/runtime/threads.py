"""Runs work in threads, on this process's cores."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cores_per_process() -> int:
    """This process's part of the cores that torchrun's processes on this machine share."""
    return max(1, core_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def thread_count() -> int:
    """torch's setting if torch is loaded, and otherwise the one that it would start with."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or core_count())


def in_threads[T](work: Callable[[int], T], count: int) -> list[T]:
    """`work(0)` … `work(count - 1)`, in order."""
    # torchrun limits each process to one thread, however many cores there are.
    available = cores_per_process() if "LOCAL_WORLD_SIZE" in os.environ else thread_count()
    if (threads := min(count, available)) <= 1:
        return list(map(work, range(count)))
    runs = [range(count * i // threads, count * (i + 1) // threads) for i in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        return [result for run in pool.map(lambda run: list(map(work, run)), runs) for result in run]
