"""Samples the training batches. A step's batch depends only on the seed and the step's number."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import torch

from tirg.config.training import TrainOptions
from tirg.core.errors import TirgError
from tirg.data.splits.colourways import colourways
from tirg.data.splits.edits import Example, edits_of
from tirg.models.options import Sampling
from tirg.runtime import distributed
from tirg.training.augmentation import can_be_recoloured, flips, mirrored, recoloured_text
from tirg.training.concepts import ConceptLabels
from tirg.types import Array, Item, Split

REPLAY_WINDOW = 30
"""The steps that replay draws from. Older embeddings have drifted too far from the encoder's."""
REPLAYS = 3
_ALL_EDITS = 1000
_SOURCES_PER_PAIR = 4
SOURCES_PER_COPY = 8
"""Without real colourways, one in this many sources is also shown repainted."""


class Batch(NamedTuple):
    """One step over all processes. The edits of one source are consecutive."""

    step: int
    sources: Array
    """Positions among the sampler's images."""
    source_labels: Array
    texts: list[str]
    target_labels: Array
    """A label's number for each text."""
    targets: Array
    """An image's position for each text. It is empty if the objective needs no target images."""
    draws: Array
    """For each source, then each target, three draws in [0, 1), of which the first decides its flip."""
    channels: Array
    """For each of them, the order of its red, green and blue."""
    products: Array
    """The number of each source's group."""
    paints: Array
    """For each source, five draws that decide the colour of its copy. It is empty if no copies are made."""
    answers: Array | None
    """Where texts have several right answers: (texts, labels), 1 if right, -1 if refused, or else 0."""
    shown: Array
    """For each text, 1 if it comes with its source, and 0 if it stands alone."""
    identity: Array
    """For each text, the weight that its source's identity should have in the query."""
    concepts: Array | None
    """With a loss on them: (targets, concepts), whether the augmented image shows each."""


class Sampler:
    def __init__(self, split: Split, config: TrainOptions, sampling: Sampling, seed: int) -> None:
        self.config, self.sampling, self.seed = config, sampling, seed
        if sampling.captions and split.rule is None:
            raise TirgError("This data set has no captions to be candidates. Set loss.candidates=images.")
        self.edits = edits_of(split, config.popularity)
        if not self.edits.sources:
            raise TirgError("No training image has an edit: no two captions are one edit apart.")
        self.sources = self.edits.sources
        if config.batch % distributed.world_size():
            raise TirgError(f"train.batch must be a multiple of the {distributed.world_size()} processes.")
        self.images, self._source_positions = split.with_sources(item.id for item in self.edits.sources)
        self._labelled: dict[str, list[int]] = defaultdict(list)
        for position, item in enumerate(split.items):
            self._labelled[item.label].append(position)
        self.label_counts = {self.edits.caption(label): len(own) for label, own in self._labelled.items()}
        self._products = {group: n for n, group in enumerate({item.group: None for item in split.items})}
        found = colourways(self.edits.sources) if sampling.colourways else []
        self._colourways = {item.id: others for item, others in found}
        self._number = {label: number for number, label in enumerate(self._labelled)}
        self.concepts = ConceptLabels(split.items) if sampling.concepts else None

    @property
    def images_per_step(self) -> int:
        return self.config.batch * (1 + self.config.edits * self.sampling.targets)

    def positions(self, sources: list[Item]) -> Array:
        """Where these sources are among `images`."""
        return np.array([self._source_positions[source.id] for source in sources])

    def seed_torch(self, step: int) -> None:
        torch.manual_seed(int(np.random.SeedSequence([self.seed, 2, step]).generate_state(1)[0]))

    def for_refit(self, count: int) -> Self:
        """A sampler of this many random sources, whose steps have as many queries, each of its own source."""
        other, config = copy(self), self.config
        other.config = config.model_copy(update={"batch": config.batch * config.edits, "edits": 1})
        other.sampling, other._colourways = self.sampling._replace(colourways=False), {}
        order = np.random.default_rng([self.seed, 5]).permutation(len(self.sources))
        other.sources = [self.sources[i] for i in order[:count]]
        return other

    def batch(self, step: int, rng: np.random.Generator | None = None) -> Batch:
        """With an `rng`, the step's sources get newly drawn edits."""
        size, edits = self.config.batch, self.config.edits
        rng = rng or np.random.default_rng([self.seed, 0, step])
        sources, paired = self._sources(step)
        drawn = [self.edits.examples(source, edits, rng) for source in sources]
        channels = np.tile(np.arange(3), (size, 1))
        recolour = self.sampling.recolour
        for number in np.flatnonzero(rng.random(size if recolour else 0) < recolour):
            candidates, order = self.edits.draw(sources[number], _ALL_EDITS, rng), rng.permutation(3)
            if usable := [query for query in candidates if can_be_recoloured(query.text)]:
                drawn[number] = [Example(q._replace(text=recoloured_text(q.text, order))) for q in usable]
                channels[number] = order
        examples = [found[i % len(found)] for found in drawn for i in range(edits)]
        queries = [example.query for example in examples]
        choices = [self._labelled[query.target] for query in queries] if self.sampling.targets else []
        targets = [images[int(rng.random() * len(images))] for images in choices]
        texts, draws = [query.text for query in queries], rng.random((size + len(targets), 3), np.float32)
        draws[size - len(paired) : size, 0] = draws[paired, 0]  # A shop shows colourways the same way round.
        mirrors = np.zeros(len(targets), bool)
        if self.config.flip and targets and not self.sampling.captions:
            draws[size:, 0] = draws[:size, 0].repeat(edits)
            mirrors = flips(draws[size:, 0])
            texts = [mirrored(text) if flip else text for text, flip in zip(texts, mirrors, strict=True)]
        channels = np.concatenate([channels, channels.repeat(edits, 0)])[: len(draws)]
        return Batch(
            step=step,
            sources=self.positions(sources),
            source_labels=np.array([self._number[source.label] for source in sources]),
            texts=texts,
            target_labels=np.array([self._number[query.target] for query in queries]),
            targets=np.array(targets, int),
            draws=draws,
            channels=channels,
            products=np.array([self._products[source.group] for source in sources]),
            paints=rng.random((size * (self.sampling.colourways and not self._colourways), 5), np.float32),
            answers=self._answers(examples) if self.edits.has_several_answers else None,
            shown=np.array([not example.text_alone for example in examples], np.float32),
            identity=np.array([example.identity for example in examples], np.float32),
            concepts=self.concepts(targets, mirrors, channels[size:]) if self.concepts else None,
        )

    def replay_batches(self, step: int) -> Iterator[Batch]:
        """New edits of the sources of a few recent steps."""
        rng = np.random.default_rng([self.seed, 3, step])
        for earlier in rng.integers(max(0, step + 1 - REPLAY_WINDOW), step + 1, REPLAYS):
            yield self.batch(int(earlier), rng)

    def _sources(self, step: int) -> tuple[list[Item], list[int]]:
        """The step's sources. The last few are colourways of those whose rows are returned too."""
        size, count = self.config.batch, len(self.sources)
        # A batch may span two epochs, so that every batch is full.
        places = (divmod(place, count) for place in range(step * size, (step + 1) * size))
        sources = [self.sources[_order(self.seed, epoch, count)[i]] for epoch, i in places]
        most = max(1, size // _SOURCES_PER_PAIR)
        paired = [row for row in range(size - most) if sources[row].id in self._colourways][:most]
        draws = np.random.default_rng([self.seed, 4, step]).random(len(paired))
        choices = (self._colourways[sources[row].id] for row in paired)
        partners = [others[int(draw * len(others))] for others, draw in zip(choices, draws, strict=True)]
        return sources[: size - len(paired)] + partners, paired

    def _answers(self, examples: list[Example]) -> Array:
        answers = np.zeros((len(examples), len(self._number)), np.int8)
        for row, example in zip(answers, examples, strict=True):
            if example.refused:
                row[[self._number[label] for label in example.refused]] = -1
            row[[self._number[label] for label in example.query.targets]] = 1
        return answers


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> Array:
    return np.random.default_rng([seed, 1, epoch]).permutation(count)
