"""The base class of every data set."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from tirg.config.schema import DataOptions as DataOptions
from tirg.core.errors import TirgError
from tirg.core.metrics import Metric, recall_at
from tirg.types import Array, Item, Query, Split

SplitName = Literal["train", "test"]


class Probe(NamedTuple):
    """Further test queries of one kind, for a line of their own in the result."""

    name: str
    split: Split
    """The test split's images in their order, with these queries."""
    plain: list[str]
    """Each query in the plainest words."""
    text_alone: bool = False
    """Whether the retriever is given no source."""
    refused: Sequence[tuple[str, ...]] = ()
    """For each query, the labels that it rules out by name."""


class Benchmark(ABC):
    config: DataOptions
    metrics: Mapping[str, Metric] = {f"R@{k}": recall_at(k) for k in (1, 5, 10, 50)}
    """The reported metrics, computed on each query's first 50 results. Validation maximises their mean."""
    subset_metrics: Mapping[str, Metric] = {f"Recall_subset@{k}": recall_at(k) for k in (1, 2, 3)}
    """The same for the rankings within each query's `subset`, if it has one."""
    official: Mapping[str, int] = {}
    """The published counts, under the names that `tirg data check` prints."""
    facets: ClassVar[Mapping[str, Callable[[str], str]]] = {}
    """Parts of a label for which the metrics are reported as well."""
    reports_baselines: ClassVar[bool] = False
    """Whether a result also has the image-only and text-only figures, and a sheet of the worst failures."""
    leaves_out_seen: ClassVar[bool] = False
    """Whether test queries that a run was trained on are left out and counted, and not refused."""
    splits_may_share_images: bool = False
    """Whether an image may be in both splits, because the queries are split and not the images."""
    draws_its_split: ClassVar[bool] = False
    """Whether it draws the splits itself, instead of reading them from a published list."""
    task: str = "recall"
    """The evaluation protocol."""
    has_data: ClassVar[bool] = True
    has_training_split: ClassVar[bool] = True
    source_stays: ClassVar[bool] = False
    """Whether its published protocol leaves a query's source in the ranking."""

    def __init__(self, config: DataOptions) -> None:
        self.config = config

    @property
    def protocol(self) -> str:
        """Names every choice that makes two results incomparable, apart from the data itself."""
        parts = [self.config.name.rpartition(":")[2], *self.choices]
        if self.keeps_source != self.source_stays:
            parts.append("with-source" if self.keeps_source else "without-source")
        return "-".join(parts)

    @property
    def choices(self) -> list[str]:
        """The values of its own options that are part of the protocol's name."""
        return []

    @property
    def keeps_source(self) -> bool:
        return self.source_stays if self.config.keep_source is None else self.config.keep_source

    @property
    def root(self) -> Path:
        root = self.config.root
        if root is None or not root.is_dir():
            cause = "data.root is not set" if root is None else f"There is no folder {root}"
            raise TirgError(
                f"{cause}. Set data.root to the folder that holds {self.config.name} "
                "(datasets/README.md has the layouts), or try demo.yaml, which needs no data."
            )
        return root

    @abstractmethod
    def read(self, split: SplitName) -> Split:
        """The split as its annotations list it, in a fixed order. No image is opened."""

    def kinds(self, query: Query, source: Item) -> Sequence[str]:
        """The kinds of edit that a test query belongs to. A comparison's report has a column for each."""
        return [query.category] if query.category else []

    def probes(self, split: Split) -> list[Probe]:
        """Other kinds of query on the test split's images."""
        return []

    def for_run(self, trained_file: Path | None, hashes: Collection[str]) -> Benchmark:
        """The benchmark as it tests a finished run, given that run's `data.file` and training hashes."""
        return self

    def submission(self, split: Split, positions: Array, in_subsets: Array | None) -> dict[str, bytes]:
        """The files to submit to its test server, by name."""
        return {}
