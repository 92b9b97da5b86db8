"""The public Python names. The commands are thin calls to these."""

from tirg.api.evaluating import check_data, evaluate
from tirg.api.searching import Model, export, index
from tirg.api.training import Trained, train
from tirg.evaluation.result import Result
from tirg.search.building import Indexed
from tirg.search.index import Hits, Index

__all__ = [
    "Hits",
    "Index",
    "Indexed",
    "Model",
    "Result",
    "Trained",
    "check_data",
    "evaluate",
    "export",
    "index",
    "train",
]
