"""A user's own triplets: a row for each source, text and target."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tirg.data.benchmark import SplitName
from tirg.data.files.rows import Rows
from tirg.data.files.tables import read_rows
from tirg.data.images.table import describe_rows
from tirg.data.options import TripletsOptions
from tirg.data.splits.validation import linked_groups
from tirg.data.user.base import UserData
from tirg.types import Item, Query, Split

log = logging.getLogger(__name__)

SOURCE_COLUMNS = ("source", "reference", "candidate", "image")
TEXT_COLUMNS = ("text", "caption", "modification")


class Triplets(UserData):
    """An image's label is its own ID."""

    config: TripletsOptions
    splits_may_share_images = reports_baselines = leaves_out_seen = True

    def read(self, split: SplitName) -> Split:
        if split == "test":
            return self._as_test(self.all_rows() if self.config.rows == "all" else self._named("test"))
        # The other images are negatives. Those of the test rows take no part in training.
        return self._with_folder(self._named("train"), without=self._named("test").positions)

    def for_run(self, trained_file: Path | None, hashes: Collection[str]) -> Triplets:
        """A file that is not the run's own is scored whole, unless it has a split column."""
        if self.config.rows != "auto" or trained_file == self.config.file:
            return self
        if self.config.split_column:
            is_split = self._rows[0].find(self.config.split_column) is not None
        else:  # The run's own file may have moved.
            trained = {query.digest() for query, _, side in self._queries[0] if side == "train"}
            is_split = bool(trained) and trained <= set(hashes)
        return self if is_split else self._with_all_rows()

    def _with_all_rows(self) -> Triplets:
        whole = Triplets(self.config.model_copy(update={"rows": "all"}))
        whole._rows, whole._finder = self._rows, self._finder
        return whole

    def all_rows(self) -> Split:
        """Every row, with the images that the rows name."""
        queries = self._rows[1]
        return self._split(queries, linked_groups(queries))

    def _named(self, split: SplitName) -> Split:
        listed, first_copy = self._queries
        rows = [(query, group) for query, group, side in listed if side == split]
        groups = {first_copy[q.target]: g for q, g in rows} | {first_copy[q.source]: g for q, g in rows}
        queries = [query for query, _ in rows]
        return self._split(
            queries, {id_: groups[first_copy[id_]] for q in queries for id_ in (q.source, q.target)}
        )

    def _split(self, queries: list[Query], groups: dict[str, str]) -> Split:
        items = [self._item(id_, groups[id_]) for id_ in sorted(groups)]
        return Split(items, _merged(queries) if self.config.merge_rows else queries)

    def _item(self, id_: str, group: str) -> Item:
        return Item(id_, self.root / id_, id_, group, concepts=())

    def _with_folder(self, split: Split, without: Collection[str] = ()) -> Split:
        """With the folder's other images. The file's own folder may hold anything, so without `data.root`
        only the subfolders that the rows use count."""
        if not self.config.whole_folder:
            return split
        used = {_top_folder(id_) for query in self._rows[1] for id_ in (query.source, query.target)}
        ids = (id_ for id_ in self.image_ids if self.config.root or _top_folder(id_) in used)
        others = [self._item(id_, id_) for id_ in ids if id_ not in split.positions and id_ not in without]
        return replace(split, items=sorted(split.items + others, key=lambda item: item.id))

    def _as_test(self, named: Split) -> Split:
        """An identical copy of a target, which the whole folder may hold, is a right answer too."""
        split = self._with_folder(named)
        if not self.config.whole_folder:
            return split
        first_copy, copies = self.first_copies(split.positions), defaultdict(list)
        for id_, first in first_copy.items():
            copies[first].append(id_)
        queries = [
            _with_targets(query, (id_ for target in query.targets for id_ in copies[first_copy[target]]))
            for query in split.queries
        ]
        return replace(split, queries=queries)

    @cached_property
    def _rows(self) -> tuple[Rows, list[Query]]:
        rows = read_rows(self.config.require_file(), SOURCE_COLUMNS)
        source, text, target = rows.column(*SOURCE_COLUMNS), rows.column(*TEXT_COLUMNS), rows.column("target")
        queries = []
        for row in rows.rows:
            source_id, target_id = self.image_id(rows, row, source), self.image_id(rows, row, target)
            queries.append(Query(source_id, rows.filled(row, text), target_id))
        if unchanged := [row.line for row, q in zip(rows.rows, queries, strict=True) if q.source == q.target]:
            log.warning(
                f"{rows.file}: rows whose target is their source: {len(unchanged)}, the first on line "
                f"{unchanged[0]}. In a test they count as misses."
            )
        return rows, queries

    @cached_property
    def _queries(self) -> tuple[list[tuple[Query, str, SplitName]], dict[str, str]]:
        """Each row's query with its group and its side, and the first copy of each image."""
        rows, queries = self._rows
        first_copy = self.first_copies(id_ for query in queries for id_ in (query.source, query.target))
        pairs = [Query(first_copy[query.source], "", first_copy[query.target]) for query in queries]
        groups = self._groups(pairs)
        # The user's own split is kept, unless it would test on a training row.
        keys = [" → ".join(query[:3]) for query in queries] if self.config.split_column else groups
        side_of = self.sides(rows, list(zip(rows.rows, keys, strict=True)))
        sides = [side_of[key] for key in keys]
        leaked = self._leaked(rows, pairs, sides) if self.config.strict_split else set()
        listed = enumerate(zip(queries, groups, sides, strict=True))
        return [entry for number, entry in listed if number not in leaked], first_copy

    def _leaked(self, rows: Rows, pairs: list[Query], sides: list[SplitName]) -> set[int]:
        """The positions of the training rows whose two images a test row has too, in either direction."""
        unordered = [frozenset((pair.source, pair.target)) for pair in pairs]
        tested = {pair for pair, side in zip(unordered, sides, strict=True) if side == "test"}
        leaked = {n for n, pair in enumerate(unordered) if sides[n] == "train" and pair in tested}
        if leaked:
            log.warning(
                "%s: left out training rows whose two images a test row has too, in either direction: %s.",
                *(rows.file, describe_rows(rows, (rows.rows[number] for number in leaked))),
            )
        return leaked

    def _groups(self, queries: list[Query]) -> list[str]:
        groups = linked_groups(queries)
        if not self.config.split_column and any(groups[q.source] != groups[q.target] for q in queries):
            log.warning(
                "Most rows of %s are linked through their images, so they are split by source, and the test "
                "split shares images with training. Set data.split_column to choose the split yourself.",
                self.config.file,
            )
        return [groups[query.source] for query in queries]


def _merged(queries: list[Query]) -> list[Query]:
    """One query for each source and text, with the targets of all its rows."""
    rows = defaultdict(list)
    for query in queries:
        rows[query.source, query.text].append(query)
    return [_with_targets(same[0], (query.target for query in same)) for same in rows.values()]


def _with_targets(query: Query, targets: Iterable[str]) -> Query:
    return query._replace(other_targets=tuple(dict.fromkeys([*query.targets, *targets]))[1:])


def _top_folder(id_: str) -> str:
    return id_.partition("/")[0] if "/" in id_ else ""
