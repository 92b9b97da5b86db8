"""Composed image retrieval: a photo and a change in words find the photos that fit both."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tirg.errors import TirgError

if TYPE_CHECKING:
    from tirg.api import (
        Comparison,
        Duplicates,
        Hits,
        Index,
        Indexed,
        Model,
        Result,
        Trained,
        check_data,
        compare,
        duplicates,
        evaluate,
        export,
        index,
        sweep,
        train,
    )

__all__ = [
    "Comparison",
    "Duplicates",
    "Hits",
    "Index",
    "Indexed",
    "Model",
    "Result",
    "TirgError",
    "Trained",
    "check_data",
    "compare",
    "duplicates",
    "evaluate",
    "export",
    "index",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    """Loads torch on first use, so that `tirg --help` does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'tirg' has no attribute {name!r}")
    return getattr(import_module("tirg.api"), name)
