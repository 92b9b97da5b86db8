"""What the readers of a user's own files share: finding the images, and choosing the test split."""

from functools import cached_property
from pathlib import Path

from tirg.data.benchmark import Benchmark, SplitName
from tirg.data.folders import ImageFinder, walk_images
from tirg.data.rows import Row, Rows
from tirg.data.validation import choose_groups
from tirg.errors import TirgError

_SIDES: dict[str, SplitName] = {"train": "train", "training": "train", "test": "test", "testing": "test"}


class OwnData(Benchmark):
    @property
    def file(self) -> Path:
        if self.config.file is None:
            raise TirgError(f"data.name={self.config.name} needs data.file, a CSV, TSV or JSON Lines file.")
        return self.config.file

    @cached_property
    def root(self) -> Path:
        return self.file.parent if self.config.root is None else super().root

    @cached_property
    def _finder(self) -> ImageFinder:
        return ImageFinder(self.root, walk_images(self.root))

    def image_id(self, rows: Rows, row: Row, column: str) -> str:
        """A cell that fits no file stands as it is, and is later listed among the missing images."""
        if not (cell := row.cells[column]):
            raise TirgError(
                f"{rows.where(row)}: the column {column} is empty. Fill it in, or delete the row."
            )
        return self._finder.find(cell, rows.where(row)) or cell

    def sides(self, rows: Rows, groups: list[str]) -> dict[str, SplitName]:
        """The split of each group, given each row's group."""
        config = self.config
        if config.split_column is None:
            test = choose_groups(groups, config.test_share, f"test {config.seed}")
            return {group: "test" if group in test else "train" for group in groups}
        column, sides = rows.column(config.split_column), dict[str, SplitName]()
        for row, group in zip(rows.rows, groups, strict=True):
            side = _SIDES.get(row.cells[column].casefold())
            if side is None:
                raise TirgError(f"{rows.where(row)}: {column} is {row.cells[column]!r}. Write train or test.")
            if sides.setdefault(group, side) != side:
                raise TirgError(f"{rows.where(row)}: {group} is in both splits. Keep it on one side.")
        return sides
