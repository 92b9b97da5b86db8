import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from tests.fixtures import ROOT, python
from tirg.core.errors import TirgError
from tirg.runtime.workers import Workers, ahead


def started(function, count=2):
    (workers := Workers(function, count)).start()
    return workers


@pytest.mark.parametrize("depth", [0, 1, 5, 50])
def test_ahead_keeps_the_order_and_takes_no_more_than_its_depth(depth):
    items = iter(range(20))
    results = ahead(lambda n: n * n, items, depth)
    assert [next(results) for _ in range(3)] == [0, 1, 4]
    assert next(items, 20) == min(20, 3 + depth)


def test_ahead_works_on_several_items_at_once():
    together = threading.Barrier(3, timeout=30)
    assert sorted(ahead(lambda _: together.wait(), range(3), 3)) == [0, 1, 2]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_arrays_come_back_whole_and_writable(method, monkeypatch):
    monkeypatch.setattr("tirg.runtime.workers._CONTEXT", multiprocessing.get_context(method))

    def arrays(size):
        values = np.random.default_rng(size).integers(256, size=(size, 3))
        return [values, values.T, values[::2], values.astype(np.uint8)]

    workers, sizes = started(arrays), [0, 5, 300_000, 2731]
    for size, future in zip(sizes, [workers.submit(size) for size in sizes], strict=True):
        for found, expected in zip(future.result(), arrays(size), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)
            assert found.flags.writeable


@pytest.mark.skipif(sys.platform != "linux", reason="Only a fork leaves the main module alone.")
def test_a_script_without_a_main_guard_runs_once(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "from tirg.runtime.workers import Workers\n"
        "(workers := Workers(abs, 1)).start()\n"
        "print(workers.submit(-3).result())\n"
    )
    assert python(script).stdout == "3\n"


def test_an_error_reaches_the_caller_and_the_worker_goes_on():
    workers = started(lambda n: 1 / n, 1)
    with pytest.raises(ZeroDivisionError):
        workers.submit(0).result()
    assert workers.submit(2).result() == 0.5


def test_a_killed_worker_is_an_error_and_not_a_hang():
    workers = started(lambda _: os._exit(3), 1)
    for _ in range(2):
        with pytest.raises(TirgError, match=r"status 3.*data\.workers"):
            workers.submit(None).result(60)


def test_workers_end_when_they_are_dropped():
    before = set(multiprocessing.active_children())
    workers = started(abs)
    assert len(set(multiprocessing.active_children()) - before) == 2
    del workers
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.skipif(os.name != "posix", reason="It sends SIGKILL.")
def test_workers_end_when_their_parent_is_killed():
    script = """
import os, signal
from tirg.runtime.workers import Workers
(workers := Workers(abs, 3)).start()
print(workers.submit(-1).result(), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""
    # The workers hold the output open for as long as they live.
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, timeout=60)
    assert (ran.stdout, ran.returncode) == (b"1\n", -signal.SIGKILL)
