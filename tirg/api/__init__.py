"""The public Python names. The commands are thin calls to these."""

from tirg.api.comparing import compare, sweep
from tirg.api.deduplicating import duplicates
from tirg.api.evaluating import check_data, evaluate
from tirg.api.searching import Model, export, index
from tirg.api.training import Trained, train
from tirg.evaluation.comparison import Comparison
from tirg.evaluation.result import Result
from tirg.search.building import Indexed
from tirg.search.duplicates import Duplicates
from tirg.search.index import Hits, Index

__all__ = [
    "Comparison",
    "Duplicates",
    "Hits",
    "Index",
    "Indexed",
    "Model",
    "Result",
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
