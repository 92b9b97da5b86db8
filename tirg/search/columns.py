"""A table's cells for each indexed image."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tirg.core.errors import TirgError, suggest
from tirg.data.files.rows import column_key
from tirg.data.images.table import ImageTable, describe_rows
from tirg.search.filters import ColumnValues, Filters, split_key
from tirg.types import Array

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Columns:
    values: dict[str, list[str]]
    """Each column's distinct cells. The first is the empty string."""
    codes: Array
    """(columns, images): each cell's index into its column's values."""

    @classmethod
    def of(cls, table: ImageTable, ids: list[str]) -> Columns:
        rows = table.rows
        if not table.by_id:
            raise TirgError(
                f"No cell of {table.image_column} in {rows.file} names an image. Set --image-column."
            )
        if unmatched := [row for named in table.not_found.values() for row in named]:
            log.warning(
                "%s: rows whose image is not in the folder: %s.", rows.file, describe_rows(rows, unmatched)
            )
        cells = {id_: table.cells(id_, rows.columns) for id_ in table.by_id}
        cells = {copy: cells[id_] for copy, id_ in table.other_formats.items()} | cells
        if missing := [id_ for id_ in ids if id_ not in cells]:
            log.warning("Images without a row in %s: %d, such as %s.", rows.file, len(missing), missing[0])
        values, codes = {}, np.empty((len(rows.columns), len(ids)), np.int32)
        for number, column in enumerate(rows.columns):
            seen = {"": 0}
            codes[number] = [seen.setdefault(cells[i][column], len(seen)) if i in cells else 0 for i in ids]
            values[column] = list(seen)
        return cls(values, codes)

    def take(self, positions: Array) -> Columns:
        """The cells of the images at these positions, and empty ones for -1."""
        return Columns(self.values, np.pad(self.codes, ((0, 0), (0, 1)))[:, positions])

    def same_cells(self, other: Columns) -> bool:
        """Whether each image has the same cells in both."""
        pairs = zip(self.values.values(), self.codes, other.values.values(), other.codes, strict=True)
        return list(self.values) == list(other.values) and all(
            np.array_equal(np.array(a, object)[a_codes], np.array(b, object)[b_codes])
            for a, a_codes, b, b_codes in pairs
        )

    def row(self, position: int) -> dict[str, str]:
        cells = zip(self.values.items(), self.codes[:, position], strict=True)
        return {column: values[code] for (column, values), code in cells}

    def passing(self, filters: Filters) -> Array:
        """The positions of the images that pass every filter. Values are compared ignoring case.

        An image must have one of a column's `=` values, none of its `!=` values, and a number that is
        within all of its bounds. A value that no image has matches nothing.
        """
        passes, bounds = (
            np.ones(self.codes.shape[1], bool),
            defaultdict[str, list[tuple[str, str | float]]](list),
        )
        for key, given in filters.items():
            name, sign = (key, "=") if key in self.values else split_key(key)
            operands = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
            values, codes = self._column(name)
            if sign in ("=", "!="):
                passes &= values.having(operands)[codes] == (sign == "=")
            else:
                bounds[column_key(name)] += [(sign, bound) for bound in operands]
        for name, pairs in bounds.items():
            values, codes = self._column(name)
            passes &= values.within(pairs)[codes]
        return np.flatnonzero(passes)

    def groups(self, name: str) -> Array:
        """(images,): a number shared by the images whose cells are equal ignoring case, and 0 if empty."""
        values, codes = self._column(name)
        return values.groups[codes]

    def choices(self, name: str) -> list[str]:
        """The values that a filter on this column can match, sorted."""
        return self._column(name)[0].choices

    def _column(self, name: str) -> tuple[ColumnValues, Array]:
        if not self.values:
            raise TirgError(f"This index has no column {name}. Run `tirg index` again with --table.")
        if column_key(name) not in self._by_key:
            raise TirgError(f"This index has no column {name}. {suggest(name, self.values)}")
        return self._by_key[column_key(name)]

    @cached_property
    def _by_key(self) -> dict[str, tuple[ColumnValues, Array]]:
        columns = zip(self.values.items(), self.codes, strict=True)
        return {column_key(name): (ColumnValues(name, cells), codes) for (name, cells), codes in columns}
