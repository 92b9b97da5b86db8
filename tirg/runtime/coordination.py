"""Work that the first of torchrun's processes directs, and that all of them share."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tirg.core.errors import TirgError
from tirg.runtime.distributed import gather_objects, on_main


class _Order(NamedTuple):
    job: Any


def coordinated[Job, Part, T](
    lead: Callable[[Callable[[Job], list[Part]]], T], work: Callable[[Job], Part]
) -> T:
    """Run `lead` in the first process. Every process gets its value, or raises its `TirgError`.

    `lead` is given a function that has every process do `work` on a job, and returns their parts.
    """

    def do(job: Job) -> list[Any]:
        try:
            part: Part | TirgError = work(job)
        except TirgError as error:  # The others are waiting for this process's part.
            part = error
        return gather_objects(part)

    def on_all(job: Job) -> list[Part]:
        on_main(lambda: _Order(job))
        parts = do(job)
        for part in parts:
            if isinstance(part, TirgError):
                raise part
        return parts

    while isinstance(message := on_main(lambda: lead(on_all)), _Order):
        do(message.job)
    return message
