"""Evaluating a run, and checking a data set."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path

from tirg import distributed
from tirg.api.deduplicating import across_splits
from tirg.config import load_config
from tirg.data.benchmark import Benchmark, open_benchmark
from tirg.data.loading import DataReport, Loaded, check, load_splits
from tirg.errors import TirgError
from tirg.evaluation.protocols import PROTOCOLS, require_measurable
from tirg.evaluation.result import Result, result_folder
from tirg.hardware import library_versions
from tirg.retrievers import Retriever
from tirg.runs import Run, open_run
from tirg.types import Split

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


def check_data(config: str | PathLike[str], *overrides: str, duplicates: bool = False) -> DataReport:
    """Count a config's data, and try every image. With `duplicates`, also seek those that span the splits."""
    report = check(open_benchmark(load_config(Path(config), overrides).data), "train", "test")
    return (
        replace(report, near_duplicates=[pair[:3] for pair in across_splits(report)])
        if duplicates
        else report
    )


def require_untrained_on(run: Run, split: Split) -> None:
    trained_on = set(run.training["query_digests"])
    if seen := [query for query in split.queries if trained_on and query.digest() in trained_on]:
        raise TirgError(
            f"The run was trained on {len(seen):,} of these test queries, such as {' → '.join(seen[0][:3])}. "
            "Restore the file that it was trained with, or train anew."
        )


def evaluate_run(run: Run, retriever: Retriever, benchmark: Benchmark, test: Loaded) -> Result:
    require_untrained_on(run, test.split)
    require_measurable(retriever, benchmark)
    training = {key: value for key, value in run.training.items() if key != "query_digests"}
    skipped = {
        "training_images": training.pop("skipped_images"),
        "gallery_images": test.skipped_images,
        "queries": test.skipped_queries,
    }
    record = {
        "retriever": run.config.retriever,
        "asked_with": run.query_settings(),
        "image_only": not retriever.reads_text,
        "skipped": skipped if any(skipped.values()) else None,
        "training": training,
        "hardware": retriever.hardware.describe(),
        "versions": library_versions(),
    }
    result = PROTOCOLS[benchmark.task](retriever, benchmark, test.split)
    result = replace(result, record=result.record | record)
    if distributed.is_main():
        _keep(result, result_folder(run.folder, result.protocol, result.fingerprint))
    return result


def _keep(result: Result, folder: Path) -> None:
    try:
        names = result.write(folder)
    except TirgError as error:  # A colleague's run may be read-only, and the figures are still good.
        log.warning("The result is not kept in the run. %s", error)
    else:
        log.info("%s holds %s.", folder, ", ".join(names))
