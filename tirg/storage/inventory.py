"""A record of a split's images and queries, which can tell how two splits differ."""

from pathlib import Path
from typing import Any, NamedTuple

from tirg.types import Split

_FIELDS = ("another label", "other categories", "another group", "another file size")


class Inventory(NamedTuple):
    images: dict[str, list[Any]]
    queries: list[str]

    @classmethod
    def of(cls, split: Split) -> Inventory:
        images = {}
        for item in split.items:
            size = item.image.stat().st_size if isinstance(item.image, Path) else None
            images[item.id] = [item.label, list(item.categories), item.group, size]
        return cls(images, [query.digest() for query in split.queries])

    def difference(self, other: Inventory) -> str | None:
        if lone := self.images.keys() ^ other.images.keys():
            return f"images in only one of the two: {len(lone):,}, such as {min(lone)}"
        for number, field in enumerate(_FIELDS):
            if changed := [i for i, own in self.images.items() if own[number] != other.images[i][number]]:
                return f"images with {field}: {len(changed):,}, such as {changed[0]}"
        if len(self.queries) != len(other.queries):
            return f"one has {len(self.queries):,} queries and the other {len(other.queries):,}"
        if numbers := [n + 1 for n, query in enumerate(self.queries) if query != other.queries[n]]:
            return f"queries that differ: {len(numbers):,}, first number {numbers[0]}"
        return None if list(self.images) == list(other.images) else "the images come in another order"
