"""A result, and the forms that it is reported in."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from tirg.sheet import Row, draw_sheet
from tirg.types import Array, Split

_EXAMPLES, _SHOWN = 6, 5


@dataclass(frozen=True)
class Result:
    protocol: str
    split: Split = field(repr=False)
    positions: Array = field(repr=False)
    """Each query's ranking, as positions among the split's items."""
    metrics: dict[str, float]
    """In percent."""
    record: dict[str, Any] = field(default_factory=dict, repr=False)
    """How it came about: skipped images, training, hardware and library versions."""

    @cached_property
    def fingerprint(self) -> str:
        return self.split.fingerprint()

    def summary(self) -> dict[str, Any]:
        """What `eval --json` writes."""
        return {
            "protocol": self.protocol,
            "fingerprint": self.fingerprint,
            "queries": len(self.split.queries),
            "gallery": len(self.split.items),
            "metrics": self.metrics,
            **self.record,
        }

    def rankings(self) -> Iterator[dict[str, Any]]:
        """What `eval --rankings` writes."""
        ids = np.array([item.id for item in self.split.items], object)
        for query, positions in zip(self.split.queries, self.positions, strict=True):
            yield {
                "source": query.source,
                "text": query.text,
                "ranking": ids[positions[positions >= 0]].tolist(),
            }

    def table(self) -> str:
        rows: dict[str, dict[str, float]] = defaultdict(dict)
        for name, value in self.metrics.items():
            facet, _, metric = name.rpartition(" ")
            rows[f"{facet} only" if facet else "recall"][metric] = value
        lines = [
            f"{self.protocol}: {len(self.split.queries):,} queries, {len(self.split.items):,} gallery "
            f"images, fingerprint {self.fingerprint}",
            " " * 16 + "".join(f"{metric:>7}" for metric in rows["recall"]),
            *(
                f"{name:16}" + "".join(f"{value:7.1f}" for value in row.values())
                for name, row in rows.items()
            ),
        ]
        if skipped := self.record.get("skipped"):
            lines.append(
                f"Skipped as missing or unreadable: {len(skipped['training_images']):,} training and "
                f"{len(skipped['gallery_images']):,} gallery images, and so {skipped['queries']:,} queries."
            )
        return "\n".join(lines)

    def sheet(self) -> Image.Image:
        """Evenly spaced queries, whether they went well or not, with their first results."""
        items, queries, rows = self.split.items, self.split.queries, []
        by_id = {item.id: item for item in items}
        for number in np.unique(np.linspace(0, len(queries) - 1, _EXAMPLES).astype(int)):
            query, source = queries[number], by_id[queries[number].source]
            found = [items[position] for position in self.positions[number, :_SHOWN] if position >= 0]
            right = [item.label == query.target for item in found]
            rows.append(
                Row(source.source_picture or source.picture, query.text, [i.picture for i in found], right)
            )
        return draw_sheet(
            f"{self.protocol}: a source, a change and the first results. Hits are framed.", rows
        )
