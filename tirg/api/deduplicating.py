"""Finding near-duplicates in a folder, or across a data set's splits."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from tirg.config import Config, load_config
from tirg.config.loading import SHIPPED
from tirg.data.folders import walk_images
from tirg.data.loading import DataReport
from tirg.data.screening import bad_images
from tirg.errors import TirgError
from tirg.search.duplicates import Duplicates, Pair, find_pairs
from tirg.types import Item


def duplicates(images: str | PathLike[str], *overrides: str) -> Duplicates:
    """The pairs of images below a folder that are copies of each other, in whole or in part."""
    config, root = _settings(overrides), Path(images)
    pictures = {id_: root / id_ for id_ in walk_images(root)}
    if not pictures:
        raise TirgError(f"There are no images in {root}.")
    bad = bad_images([Item(id_, path, "", "") for id_, path in pictures.items()])
    readable = {id_: path for id_, path in pictures.items() if id_ not in bad}
    return Duplicates(readable, find_pairs(readable, config), bad)


def across_splits(report: DataReport) -> list[Pair]:
    """Near-duplicates with one image in each split, the training image first."""
    train, test = (
        {item.id: item.picture for item in split.items if item.id not in report.bad[name]}
        for name, split in report.splits.items()
    )
    pairs = find_pairs(train | test, _settings(()))
    pairs += [Pair(b, a, score, box_b, box_a) for a, b, score, box_a, box_b in pairs]
    return sorted(
        (pair for pair in pairs if pair.a not in test and pair.b in test), key=lambda pair: -pair.score
    )


def _settings(overrides: Iterable[str]) -> Config:
    return load_config(SHIPPED / "duplicates.yaml", overrides)
