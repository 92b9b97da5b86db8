"""The ways to measure a retriever. Labels go no further than this package."""

from collections.abc import Callable

from tirg.data.benchmark import Benchmark
from tirg.errors import TirgError
from tirg.evaluation.protocols import bags, concepts, pairs, recall
from tirg.evaluation.result import Result
from tirg.registry import RETRIEVERS
from tirg.retrievers import Retriever
from tirg.types import Split

PROTOCOLS: dict[str, Callable[[Retriever, Benchmark, Split], Result]] = {
    "recall": recall.evaluate,
    "concepts": concepts.evaluate,
    "few-labels": bags.few_labels,
    "folds": bags.folds,
    "pairs": pairs.evaluate,
}
_ONLY = {"few-labels": "mil-svm", "folds": "mil-svm", "pairs": "min-hash"}
"""These refit or rehash, so they reach inside one retriever."""


def require_measurable(retriever: Retriever, benchmark: Benchmark) -> None:
    task, config = benchmark.task, retriever.config
    if task in _ONLY and not isinstance(retriever, RETRIEVERS.load(_ONLY[task])):
        other = " Set data.task=recall for any other." * ("recall" in benchmark.tasks)
        raise TirgError(f"The {task} protocol takes only retriever={_ONLY[task]}.{other}")
    if task == "concepts" and not (retriever.calibrated or retriever.has_vectors):
        raise TirgError(
            f"{benchmark.protocol} asks for concepts by name, which {config.retriever} cannot answer."
        )
    if task != "recall" and config.feedback.rounds:
        raise TirgError(f"feedback.rounds needs queries with a photo, and the {task} protocol has none.")
