"""Working as one of several processes under torchrun. In a single process each of these does nothing."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tirg.core.errors import TirgError

if TYPE_CHECKING:  # `tirg --help` should not wait for NumPy.
    from tirg.types import Array


def _group() -> Any:
    """`torch.distributed`, once it is initialised. Without torch there is no group, so it is not imported."""
    dist = sys.modules.get("torch.distributed")
    return dist if dist and dist.is_initialized() else None


def world_size() -> int:
    return _group().get_world_size() if _group() else 1


def rank() -> int:
    return _group().get_rank() if _group() else 0


def is_main() -> bool:
    """Whether this is torchrun's first process, also before the group is joined and after it is left."""
    return rank() == 0 and os.environ.get("RANK", "0") == "0"


def shard(count: int) -> slice:
    """This process's part of `count` items. The shards are in rank order."""
    return slice(count * rank() // world_size(), count * (rank() + 1) // world_size())


def gather_objects[T](value: T) -> list[T]:
    """Every process's value."""
    values = [value] * world_size()
    if len(values) > 1:
        _group().all_gather_object(values, value)
    return values


def concatenate(rows: Array) -> Array:
    """Every process's rows, in rank order."""
    import numpy as np

    if world_size() == 1:
        return rows
    return np.concatenate([part for part in gather_objects(rows) if len(part)] or [rows])


def on_main[T](work: Callable[[], T]) -> T:
    """Run `work` in the first process only. Every process gets its value, or raises its `TirgError`."""
    if world_size() == 1:
        return work()
    try:
        outcome: list[Any] = [work() if is_main() else None]
    except TirgError as error:
        outcome = [error]
    _group().broadcast_object_list(outcome)
    if isinstance(outcome[0], TirgError):
        raise outcome[0]
    return outcome[0]
