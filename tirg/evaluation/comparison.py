"""One table over several methods, with intervals and tests."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from tirg.evaluation.protocols.recall import CUTOFFS, query_weights, split_hits
from tirg.evaluation.statistics import Sources
from tirg.tables import Table
from tirg.types import Array, Split

METRICS = [f"R@{k}" for k in CUTOFFS]


class Entry(NamedTuple):
    """One run's rankings. Another tool's have no times."""

    positions: Array
    training_seconds: float | None = None
    testing_seconds: float | None = None


@dataclass(frozen=True)
class Comparison:
    protocol: str
    split: Split = field(repr=False)
    methods: Mapping[str, list[Entry]] = field(repr=False)
    """By name, the runs that differ only in their seed."""
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict, repr=False)

    @cached_property
    def found(self) -> dict[str, Array]:
        """For each method, (runs, ranks, queries): whether a hit has come by that rank."""
        return {
            name: np.array(
                [np.logical_or.accumulate(split_hits(self.split, run.positions), 1).T for run in runs]
            )
            for name, runs in self.methods.items()
        }

    @cached_property
    def sources(self) -> Sources:
        return Sources([query.source for query in self.split.queries], query_weights(self.split))

    @cached_property
    def figures(self) -> list[dict[str, Any]]:
        """A flat record for each method. Recall is in percent, and what does not apply is None."""
        by_run = [100.0 * found[:, [k - 1 for k in CUTOFFS]] for found in self.found.values()]
        values = np.array([runs.mean(0) for runs in by_run])
        means, intervals = self.sources.mean(values), self.sources.intervals(values)
        tests = np.array([self.sources.against_best(values[:, column]) for column in range(len(METRICS))]).T
        records = []
        for n, (name, runs) in enumerate(self.methods.items()):
            record: dict[str, Any] = {"method": name, "runs": len(runs)}
            for column, metric in enumerate(METRICS):
                spread = float(self.sources.mean(by_run[n][:, column]).std(ddof=1)) if len(runs) > 1 else None
                record |= {
                    metric: float(means[n, column]),
                    f"{metric} low": float(intervals[n, column, 0]),
                    f"{metric} high": float(intervals[n, column, 1]),
                    f"{metric} sd": spread,
                    f"{metric} p": None if np.isnan(tests[n, column]) else float(tests[n, column]),
                    f"{metric} published": self.published.get(name, {}).get(metric),
                }
            testing = _mean([run.testing_seconds for run in runs])
            record["training s"] = _mean([run.training_seconds for run in runs])
            record["query ms"] = testing and 1000 * testing / len(self.split.queries)
            records.append(record)
        return records

    def table(self) -> Table:
        def cell(record: dict[str, Any], metric: str) -> str:
            value, low, high, spread, p = (
                record[metric + part] for part in ("", " low", " high", " sd", " p")
            )
            beaten = p is not None and p < 0.05
            seeds = "" if spread is None else f" ±{spread:.1f}"
            return f"{value:.1f}{seeds} [{low:.1f}, {high:.1f}]{'  ' if beaten else ' *'}"

        def number(value: float | None, form: str) -> str:
            return "" if value is None else format(value, form)

        rows = [
            [r["method"], str(r["runs"]), *(cell(r, metric) for metric in METRICS)]
            + [number(r["training s"], ",.0f"), number(r["query ms"], ".2f")]
            + [", ".join(f"{m} {v}" for m, v in self.published.get(r["method"], {}).items())]
            * bool(self.published)
            for r in self.figures
        ]
        title = (
            f"{self.protocol}: {len(self.split.queries):,} queries, {len(self.split.items):,} gallery "
            f"images, fingerprint {self.split.fingerprint()}"
        )
        header = ["method", "runs", *METRICS, "training s", "query ms", *["published"] * bool(self.published)]
        return Table(header, rows, title)

    def numbers(self) -> Table:
        """Each figure in a cell of its own, for a spreadsheet."""
        cells = [
            ["" if v is None else f"{v:.6g}" if isinstance(v, float) else str(v) for v in r.values()]
            for r in self.figures
        ]
        return Table(list(self.figures[0]), cells)


LEGEND = (
    "± the standard deviation over seeds; [the 95% interval over source images]; * the best, or not "
    "told apart from it (paired test, Holm, 5%). Query time includes encoding the gallery."
)


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
