"""Near-duplicates among a set of images: sketches propose pairs, and geometry confirms them."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from tirg.classical.arrays import ranges
from tirg.classical.hashing.geometry import THUMBNAIL, overlap
from tirg.classical.hashing.matching import Matches, concatenate, image_pairs, shared_boxes
from tirg.classical.hashing.sketches import within
from tirg.classical.hashing.vocabulary import LocalFeatures
from tirg.data.images.batches import map_batches
from tirg.data.images.reading import upright_size
from tirg.retrievers.min_hash import MinHashRetriever
from tirg.runtime.progress import in_chunks, progress_bar
from tirg.storage.spill import Spill
from tirg.types import Array, DuplicatePair, ImageSource

_CANDIDATES = 5  # For each image.
_SKETCHES_PER_SHARD = 10**6
_WHOLE = np.array([[0.0, 0.0, 1.0, 1.0]] * 2)
_ALL_PAIRS_UP_TO = 30  # Identical images. Beyond that, each is paired with the first only.


class _Described(NamedTuple):
    points: LocalFeatures
    thumbnail: Array
    digest: bytes


def find_pairs(images: Mapping[str, ImageSource], retriever: MinHashRetriever) -> list[DuplicatePair]:
    """The words are learned from these images, which must all be readable."""
    ids = sorted(images)
    if len(ids) < 2:
        return []
    with Spill[_Described]() as described, Spill[Array]() as tables:
        copies = _describe_all([images[id_] for id_ in ids], retriever, described, tables)
        distinct = [group if len(group) <= _ALL_PAIRS_UP_TO else group[:1] for group in copies]
        found = []
        for group, anchors in zip(copies, distinct, strict=True):
            found += [(a, b, 1.0, _WHOLE) for n, a in enumerate(anchors) for b in group[n + 1 :]]
        for first, second, score, boxes in _similar(len(copies), retriever, described, tables):
            found += [(a, b, score, boxes) for a in distinct[first] for b in distinct[second]]
    paired = {number for pair in found for number in pair[:2]}
    sizes = {number: upright_size(images[ids[number]]) * 2 for number in paired}
    pairs = []
    for a, b, score, boxes in found:
        corners = map(tuple, (boxes * [sizes[a], sizes[b]]).round().astype(int).tolist())
        (a, box_a), (b, box_b) = sorted(zip((a, b), corners, strict=True))
        pairs.append(DuplicatePair(ids[a], ids[b], round(score, 4), box_a, box_b))
    return sorted(pairs, key=lambda pair: (-pair.score, pair.a, pair.b))


def _describe_all(
    images: list[ImageSource], retriever: MinHashRetriever, described: Spill[_Described], tables: Spill[Array]
) -> list[list[int]]:
    """Group identical images. Store each group's description by its number, and its sketches by table."""

    def describe(pixels: Tensor) -> Iterator[_Described]:
        for points, image in zip(retriever.points(pixels), pixels.numpy(), strict=True):
            thumbnail = Image.fromarray(image).resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR)
            digest = hashlib.sha256(image).digest() + repr(image.shape).encode()
            yield _Described(points, np.asarray(thumbnail), digest)

    retriever.learn_words(images)
    sketcher, copies = retriever.sketcher(), dict[bytes, list[int]]()
    chunks = (map_batches(describe, chunk, retriever.frame) for chunk in in_chunks("Describing", images))
    numbers = itertools.count()
    for chunk in chunks:
        sketches = []
        for image in chunk:
            # Identical images are sketched once: they would crowd out other candidates, and may be blank.
            if image.digest not in copies:
                described.append(len(copies), image)
                sketches.append(sketcher(image.points))
            copies.setdefault(image.digest, []).append(next(numbers))
        for number, table in enumerate(np.moveaxis(np.fromiter(sketches, sketcher.dtype), 2, 0)):
            tables.append(number, table)
    return list(copies.values())


def _similar(
    count: int, retriever: MinHashRetriever, described: Spill[_Described], tables: Spill[Array]
) -> Iterator[tuple[int, int, float, Array]]:
    settings, sketcher = retriever.config.hashing, retriever.sketcher()
    side, per_image = sketcher.side, sketcher.tables * sketcher.side**2
    collisions = within(np.concatenate(tables[number]) for number in range(sketcher.tables))
    shards = retriever.blocks(collisions, sketcher, shards=1 + count * per_image // _SKETCHES_PER_SHARD)
    if not settings.verify:
        pairs, boxes = image_pairs(blocks := concatenate(shards), side), shared_boxes(blocks, side, count)
        fractions = pairs.scores / per_image
        accepted = pairs._replace(scores=fractions).keep(fractions >= retriever.threshold())
        for a, b, score in zip(*accepted, strict=True):
            yield a, b, float(score), boxes[[a, b]]
        return
    best = _top_candidates(image_pairs(blocks, side) for blocks in shards)
    pending = set(zip(best.first.tolist(), best.second.tolist(), strict=True))
    partners: list[set[int]] = [set() for _ in range(count)]
    tried: set[tuple[int, int]] = set()
    for _ in range(2):  # The second pass verifies the pairs among each image's matches (query expansion).
        with progress_bar("Verifying", len(pending), "pairs") as bar:
            for a, b in sorted(pending):
                (first,), (second,) = described[a], described[b]
                shared = overlap(first.points, second.points, (first.thumbnail, second.thumbnail))
                if shared and shared.matches >= settings.matches and shared.likeness >= settings.likeness:
                    partners[a].add(b)
                    partners[b].add(a)
                    yield a, b, shared.likeness, shared.boxes
                bar.update()
        tried |= pending
        nearby = (sorted(group)[: 2 * _CANDIDATES] for group in partners)
        pending = {(a, b) for group in nearby for a in group for b in group if a < b} - tried


def _top_candidates(shards: Iterable[Matches]) -> Matches:
    """The pairs that are among the best few of either image. A tie goes to the earlier images."""
    kept: list[Matches] = []
    for shard in shards:
        pairs = concatenate([*kept, shard])
        images = np.r_[pairs.first, pairs.second]
        numbers = np.tile(np.arange(len(pairs.first), dtype=np.int32), 2)
        order = np.lexsort((np.r_[pairs.second, pairs.first], -pairs.scores[numbers], images))
        counts = np.bincount(images)
        best = numbers[order[ranges(counts.cumsum() - counts, counts.clip(max=_CANDIDATES))]]
        kept = [pairs.keep(np.unique(best))]
    return kept[0]
