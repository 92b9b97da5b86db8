"""Worker processes that prepare a GPU's input, and threads that keep them ahead of it.

Arrays come back through sockets. torch's `DataLoader` sends them through /dev/shm, which has 64 MB in
Docker, and waits for ever when that is full. `ProcessPoolExecutor` needs the GIL for every 64 KB.
"""

import gc
import multiprocessing
import pickle
import signal
import socket
import struct
import sys
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from itertools import islice
from multiprocessing.process import BaseProcess
from multiprocessing.util import Finalize
from queue import SimpleQueue
from typing import Any

import cloudpickle
import numpy as np

from tirg.core.errors import TirgError
from tirg.runtime.threads import cores_per_process

_MAX_WORKERS = 16
# A fork starts at once. With Python's default, each worker would import torch and the user's script again.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_SIZE = struct.Struct("Q")


def spare_cores() -> int:
    """The workers that can run beside the main thread."""
    return min(_MAX_WORKERS, cores_per_process() - 1)


def ahead[S, T](work: Callable[[S], T], items: Iterable[S], depth: int) -> Generator[T]:
    """`map`, with up to `depth` further results being computed in threads."""
    if not depth:
        yield from map(work, items)
        return
    threads, items = ThreadPoolExecutor(depth), iter(items)
    try:
        pending = deque(threads.submit(work, item) for item in islice(items, depth))
        while pending:
            pending.extend(threads.submit(work, item) for item in islice(items, 1))
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


class Workers[S, T]:
    """Processes that each hold a copy of `function`. They live from `start` until this object is dropped."""

    def __init__(self, function: Callable[[S], T], count: int) -> None:
        self._function, self.count = function, count
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._threads: ThreadPoolExecutor | None = None

    def start(self) -> None:
        """It returns at once. Call it before the threads that submit, since a fork copies their locks."""
        if self.count and not self._threads:
            for _ in range(self.count):
                self._idle.put(worker := _Worker())
                Finalize(self, worker.stop, exitpriority=0)
            self._threads = ThreadPoolExecutor(self.count)

    def submit(self, argument: S) -> Future[T]:
        """Call the function in a worker or, if there is none, here and now."""
        if self._threads:
            return self._threads.submit(self._call, argument)
        done: Future[T] = Future()
        done.set_result(self._function(argument))
        return done

    def _call(self, argument: S) -> T:
        worker = self._idle.get()
        try:
            return worker.call(self._pickled, argument)
        finally:
            self._idle.put(worker)

    @cached_property
    def _pickled(self) -> bytes:
        return cloudpickle.dumps(self._function)


class _Worker:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(True)
        # The function follows through the socket. As an argument, it would make `start` wait until a
        # spawned process has imported its libraries, and so they would start one after another.
        self._has_function = False
        self._process: BaseProcess = _CONTEXT.Process(None, _serve, args=(theirs, self._socket), daemon=True)
        with theirs:
            self._process.start()

    def call(self, function: bytes, argument: object) -> Any:
        try:
            _send(self._socket, (None if self._has_function else function, argument))
            self._has_function = True
            result, error = _receive(self._socket)
        except EOFError, OSError:
            self._process.join(1)
            raise TirgError(
                f"A worker process ended with status {self._process.exitcode}. If that is -9, memory "
                "probably ran out. Lower data.workers, or set it to 0."
            ) from None
        if error:
            raise error
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._socket.close()


def _serve(connection: socket.socket, parents_end: socket.socket) -> None:
    parents_end.close()  # So that the connection ends when the parent is killed.
    connection.setblocking(True)
    # SLURM and torchrun signal every process, and the workers must survive until training has saved.
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    function: Any = None
    outcome: tuple[Any, Exception | None]
    with suppress(EOFError, OSError):
        while True:
            pickled, argument = _receive(connection)
            try:
                if function is None:
                    function = pickle.loads(pickled)
                    gc.freeze()  # A full collection would walk all that it holds, and stall a step.
                outcome = function(argument), None
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                outcome = None, error
            _send(connection, outcome)


def _send(connection: socket.socket, value: object) -> None:
    """A pickle, and then the memory of its large arrays, which is not copied into the pickle."""
    large: list[memoryview] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if not (small := buffer.raw().nbytes < 2**16):
            large.append(buffer.raw())
        return small

    content = cloudpickle.dumps(value, 5, is_small)
    header = pickle.dumps((content, [len(memory) for memory in large]))
    connection.sendall(_SIZE.pack(len(header)) + header)
    for memory in large:
        connection.sendall(memory)


def _receive(connection: socket.socket) -> Any:
    (size,) = _SIZE.unpack(_read(connection, _SIZE.size))
    content, sizes = pickle.loads(_read(connection, size))
    return pickle.loads(content, buffers=[_read(connection, size) for size in sizes])


def _read(connection: socket.socket, size: int) -> memoryview:
    memory, done = np.empty(size, np.uint8).data, 0
    while done < size:
        if not (count := connection.recv_into(memory[done:], 0, socket.MSG_WAITALL)):
            raise EOFError
        done += count
    return memory
