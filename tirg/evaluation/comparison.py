"""Compares several methods, with confidence intervals and significance tests."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from tirg.core.relevance import Relevance
from tirg.data.benchmark import Benchmark
from tirg.evaluation.protocols.recall import per_query
from tirg.evaluation.recipes import Recipe, differences
from tirg.evaluation.result import heading
from tirg.evaluation.statistics import LEVEL, ClusteredQueries
from tirg.reporting.tables import Table
from tirg.types import Array, Split

TIME_FORMATS = {"training s": ",.0f", "query ms": ".2f"}


class Entry(NamedTuple):
    """One run's rankings. Rankings from another tool have no times and no recipe."""

    positions: Array
    in_subsets: Array | None
    training_seconds: float | None = None
    testing_seconds: float | None = None
    recipe: Recipe = {}
    trained: bool = True
    reported: Mapping[str, float] = {}
    """The metrics of the run's own result."""


@dataclass(frozen=True)
class Comparison:
    benchmark: Benchmark = field(repr=False)
    split: Split = field(repr=False)
    relevance: Relevance = field(repr=False)
    methods: Mapping[str, list[Entry]] = field(repr=False)
    """Each method's runs, which differ only in their seed."""
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict, repr=False)

    @cached_property
    def metrics(self) -> dict[str, list[Array]]:
        """For each metric and then each method, its values: (runs, queries)."""
        has_subsets = all(run.in_subsets is not None for runs in self.methods.values() for run in runs)

        def measure(run: Entry) -> dict[str, Array]:
            values = per_query(self.benchmark.metrics, self.relevance, run.positions)
            if has_subsets and run.in_subsets is not None:
                values |= per_query(self.benchmark.subset_metrics, self.relevance, run.in_subsets)
            return values

        methods = [list(map(measure, runs)) for runs in self.methods.values()]
        return {name: [np.array([run[name] for run in runs]) for runs in methods] for name in methods[0][0]}

    @cached_property
    def sources(self) -> ClusteredQueries:
        return ClusteredQueries([query.source for query in self.split.queries], self.relevance.weights)

    @cached_property
    def figures(self) -> list[dict[str, Any]]:
        """A flat record for each method. Metrics are in percent, and what does not apply is None."""
        records: list[dict[str, Any]] = [{"method": n, "runs": len(runs)} for n, runs in self.methods.items()]
        for metric, by_run in self.metrics.items():
            p_values = self.sources.against_better(by_run)
            for n, (record, runs) in enumerate(zip(records, by_run, strict=True)):
                sd = float(self.sources.mean(runs).std(ddof=1)) if len(runs) > 1 else None
                estimate = self.sources.estimate(runs)
                low, high = np.clip(estimate.interval(), 0, 100).tolist()
                record |= {
                    metric: estimate.mean,
                    f"{metric} low": low,
                    f"{metric} high": high,
                    f"{metric} sd": sd,
                    f"{metric} p": None if np.isnan(p_values[n]) else float(p_values[n]),
                    f"{metric} published": self.published.get(record["method"], {}).get(metric),
                }
        for record, entries in zip(records, self.methods.values(), strict=True):
            testing = _mean([run.testing_seconds for run in entries])
            record["training s"] = _mean([run.training_seconds for run in entries])
            record["query ms"] = testing and 1000 * testing / len(self.split.queries)
        return records

    @property
    def headline(self) -> str:
        """The metric that names the winner: the first one at rank 10, or else the first."""
        return max(self.metrics, key=lambda metric: metric.endswith("@10"))

    def standings(self, metric: str) -> list[dict[str, Any]]:
        """The `figures`, best first."""
        return sorted(self.figures, key=lambda record: (record[f"{metric} p"] is not None, -record[metric]))

    def differences(self, *names: str) -> list[str]:
        """Each difference in recipe or budget between these methods, or between all, as a line of text."""
        return differences(
            {name: [run.recipe for run in self.methods[name]] for name in names or self.methods}
        )

    @cached_property
    def trained_once(self) -> list[str]:
        """The methods whose variation between seeds is unknown."""
        return [name for name, runs in self.methods.items() if len(runs) == 1 and runs[0].trained]

    def cautions(self) -> list[str]:
        """What a reader must know before taking a difference in the table for one between the methods."""
        notes = []
        if once := self.trained_once:
            names = "every method" if len(once) == len(self.methods) > 1 else ", ".join(once)
            notes.append(
                f"There is one run of {names}, so those intervals and stars cover only the queries. "
                "They cannot tell a better method from luck in training. Train three seeds or more."
            )
        return notes + [f"The methods differ in {line}." for line in self.differences()]

    def table(self) -> Table:
        def cell(record: dict[str, Any], metric: str) -> str:
            low, high, sd = (record[f"{metric} {part}"] for part in ("low", "high", "sd"))
            seeds = "" if sd is None else f" ±{sd:.1f}"
            star = " " if is_worse(record, metric) else "*"
            return f"{record[metric]:.1f}{seeds} [{low:.1f}, {high:.1f}] {star}"

        header, rows = ["method", "runs", *self.metrics, *TIME_FORMATS], []
        for record in self.figures:
            cells = (cell(record, metric) for metric in self.metrics)
            times = ("" if record[n] is None else format(record[n], f) for n, f in TIME_FORMATS.items())
            rows.append([record["method"], str(record["runs"]), *cells, *times])
        if self.published:
            header.append("published")
            for row, name in zip(rows, self.methods, strict=True):
                row.append(", ".join(f"{m} {value}" for m, value in self.published.get(name, {}).items()))
        return Table(header, rows, heading(self.benchmark.protocol, self.split), self.cautions())

    def numbers(self) -> Table:
        """Each number in a cell of its own, for a spreadsheet."""
        cells = [
            ["" if v is None else f"{v:.6g}" if isinstance(v, float) else str(v) for v in r.values()]
            for r in self.figures
        ]
        return Table(list(self.figures[0]), cells)


LEGEND = (
    "± the standard deviation over seeds; [the 95% interval over seeds and source images]; * the best, or "
    "not significantly worse (paired test, Holm, 5%). Query time includes encoding the gallery."
)


def is_worse(record: Mapping[str, Any], metric: str) -> bool:
    """Whether the method of one of the `figures` is significantly behind the best."""
    p = record[f"{metric} p"]
    return p is not None and p < LEVEL


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
