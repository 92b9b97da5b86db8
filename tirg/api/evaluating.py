"""Evaluating a run, and checking a data set."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path

from tirg import distributed
from tirg.artifacts import write_json, write_json_lines
from tirg.config import load_config
from tirg.data.benchmark import Benchmark, open_benchmark
from tirg.data.loading import DataReport, Loaded, check, load_splits
from tirg.errors import TirgError
from tirg.evaluation import harness
from tirg.evaluation.result import Result
from tirg.hardware import library_versions
from tirg.retrievers import Retriever
from tirg.runs import Run, open_run
from tirg.sheet import write_sheet

log = logging.getLogger(__name__)


def evaluate(run: str | PathLike[str], *overrides: str) -> Result:
    """Recall of a run on its benchmark's test split. The run keeps the result and the rankings.

    Overrides such as `"data.root=..."` may choose the data and the hardware.
    """
    opened = open_run(Path(run), overrides)
    benchmark = open_benchmark(opened.config.data)
    (test,) = load_splits(benchmark, "test")
    retriever = opened.retriever()
    with distributed.process_group(retriever.hardware.device):
        return evaluate_run(opened, retriever, benchmark, test)


def check_data(config: str | PathLike[str], *overrides: str) -> DataReport:
    """Count a config's data, and try every image."""
    return check(open_benchmark(load_config(Path(config), overrides).data), "train", "test")


def evaluate_run(run: Run, retriever: Retriever, benchmark: Benchmark, test: Loaded) -> Result:
    training = dict(run.training)
    trained_on = set(training.pop("query_digests"))
    if seen := [query for query in test.split.queries if trained_on and query.digest() in trained_on]:
        raise TirgError(
            f"The run was trained on {len(seen):,} of these test queries, such as {' → '.join(seen[0])}. "
            "Restore the file that it was trained with, or train anew."
        )
    skipped = {
        "training_images": training.pop("skipped_images"),
        "gallery_images": test.skipped_images,
        "queries": test.skipped_queries,
    }
    record = {
        "retriever": run.config.retriever,
        "skipped": skipped if any(skipped.values()) else None,
        "training": training,
        "hardware": retriever.hardware.describe(),
        "versions": library_versions(),
    }
    result = replace(harness.evaluate(retriever, benchmark, test.split), record=record)
    if distributed.is_main():
        _keep(result, run.folder / "results" / f"{result.protocol}-{result.fingerprint[:8]}")
    return result


def _keep(result: Result, folder: Path) -> None:
    try:
        write_json_lines(folder / "rankings.jsonl", result.rankings())
        write_sheet(folder / "examples.png", result.sheet())
        write_json(folder / "result.json", result.summary())
    except TirgError as error:  # A colleague's run may be read-only, and the figures are still good.
        log.warning("The result is not kept in the run. %s", error)
    else:
        log.info("The result, the rankings and examples.png are in %s", folder)
