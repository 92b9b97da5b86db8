"""Prepares each step's input ahead of it, so that the main thread only queues the copies to the device."""

from collections.abc import Callable, Generator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tirg.data.images.pixels import read_ahead
from tirg.runtime import distributed
from tirg.runtime.transfer import staged, to_device
from tirg.runtime.workers import Workers, ahead
from tirg.training.sampler import SOURCES_PER_COPY, Batch, Sampler
from tirg.types import Array

Tokenize = Callable[[Sequence[str]], dict[str, Array]]
_SOURCES_PER_SAMPLER = 64


class Inputs[A](NamedTuple):
    """What one process needs of a `Batch`, as arrays or tensors. What a run does not use is None."""

    step: int
    # Of this process's shard:
    texts: list[str] | dict[str, A]
    """Their tokens, if the text encoder has them prepared."""
    text_sources: A
    """Each text's row among the images, or -1 if it stands alone."""
    images: A | None
    """The sources and then the targets: first their positions, and later their pixels or frozen maps."""
    draws: A | None
    channels: A | None
    paints: A | None
    # Of the whole batch:
    source_labels: A
    target_labels: A
    answers: A | None
    products: A | None
    """The group of each source, and then of each repainted copy."""
    identity: A | None
    concepts: A | None

    def convert[B](self, function: Callable[[A], B]) -> Inputs[B]:
        def converted(field: Any) -> Any:
            if isinstance(field, dict):
                return {name: function(values) for name, values in field.items()}
            return field if field is None or isinstance(field, int | list) else function(field)

        return Inputs(*map(converted, self))


class Draw:
    """Samples a step, and then its replay steps. It runs in workers, which belong to no process group."""

    def __init__(
        self, sampler: Sampler, tokenize: Tokenize | None, replay_steps: int, identity: bool
    ) -> None:
        self.sampler, self._tokenize = sampler, tokenize
        self._replay_steps, self._identity = replay_steps, identity
        size, edits = sampler.config.batch, sampler.config.edits
        self._sources, self._texts = distributed.shard(size), distributed.shard(size * edits)
        self._processes = distributed.world_size()

    def __call__(self, step: int) -> list[Inputs[Array]]:
        replays = self.sampler.replay_batches(step) if step < self._replay_steps else ()
        return [self._with_images(self.sampler.batch(step)), *map(self._without_images, replays)]

    def _without_images(self, batch: Batch) -> Inputs[Array]:
        texts = batch.texts[self._texts]
        sources = np.arange(len(texts)) // self.sampler.config.edits
        return Inputs(
            step=batch.step,
            texts=self._tokenize(texts) if self._tokenize else texts,
            text_sources=np.where(batch.shown[self._texts] > 0, sources, -1),
            images=None,
            draws=None,
            channels=None,
            paints=None,
            source_labels=batch.source_labels,
            target_labels=batch.target_labels,
            answers=batch.answers,
            products=None,
            identity=batch.identity * batch.shown if self._identity else None,
            concepts=batch.concepts,
        )

    def _with_images(self, batch: Batch) -> Inputs[Array]:
        rows = np.arange(len(batch.draws))
        rows = np.concatenate([rows[self._sources], rows[len(batch.sources) :][self._texts]])
        repaints = self._identity and len(batch.paints) > 0
        copied = batch.products.reshape(self._processes, -1)[:, ::SOURCES_PER_COPY].ravel()
        products = np.concatenate([batch.products, copied]) if repaints else batch.products
        return self._without_images(batch)._replace(
            images=np.concatenate([batch.sources, batch.targets])[rows],
            draws=batch.draws[rows],
            channels=batch.channels[rows] if self.sampler.sampling.recolour else None,
            paints=batch.paints[self._sources][::SOURCES_PER_COPY] if repaints else None,
            products=products if self._identity else None,
        )


class Images(NamedTuple):
    """Where a step's images come from."""

    read: Callable[[Array], Array]
    """From positions among the sampler's images to the network's inputs. Several threads call it."""
    workers: int


def feed(draw: Draw, images: Images, device: torch.device, first: int) -> Generator[list[Inputs[Tensor]]]:
    """What `draw` gives for each step from `first` on, with its images, on the device."""
    # Every process samples the whole batch, so that the draws do not depend on how many processes there are.
    samplers = Workers(draw, min(images.workers, 2 + draw.sampler.config.batch // _SOURCES_PER_SAMPLER))
    samplers.start()

    def prepare(step: int) -> list[Inputs[Tensor]]:
        drawn, *replays = samplers.submit(step).result()
        assert drawn.images is not None
        loaded = drawn._replace(images=images.read(drawn.images))
        return [inputs.convert(lambda array: staged(array, device)) for inputs in (loaded, *replays)]

    depth = read_ahead(images.workers, draw.sampler.images_per_step // distributed.world_size())
    for prepared in ahead(prepare, count(first), depth):
        yield [inputs.convert(lambda tensor: to_device(tensor, device)) for inputs in prepared]
