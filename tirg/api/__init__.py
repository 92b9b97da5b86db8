"""The public Python names. The commands are thin calls to these."""

from tirg.api.evaluating import check_data, evaluate
from tirg.api.training import Trained, train
from tirg.evaluation.result import Result

__all__ = ["Result", "Trained", "check_data", "evaluate", "train"]
