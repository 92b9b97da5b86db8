"""What every data set provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar, Literal

from tirg.config import DataConfig
from tirg.errors import TirgError
from tirg.registry import BENCHMARKS
from tirg.types import Split

SplitName = Literal["train", "test"]


class Benchmark(ABC):
    official: ClassVar[Mapping[str, int]] = {}
    """The published counts, under the names that `tirg data check` prints."""

    facets: ClassVar[Mapping[str, Callable[[str], str]]] = {}
    """Parts of a label on which recall is reported as well."""

    splits_may_share_images: ClassVar[bool] = False
    """True where the splits are made of queries, which may draw on the same images."""

    def __init__(self, config: DataConfig) -> None:
        self.config = config

    @property
    def protocol(self) -> str:
        """Names every choice that makes two results incomparable, apart from the data itself."""
        return self.config.name.rpartition(":")[2]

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


def open_benchmark(config: DataConfig) -> Benchmark:
    return BENCHMARKS.load(config.name)(config)
