"""The last phase of a short run: the heads and the composer train on stored features of the final backbone.

They start from random weights, so they need more updates than a pretrained backbone does. Such an update
is cheap, and encoding an image costs about a quarter of training on it.
"""

import math
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tirg.runtime import distributed
from tirg.runtime.hardware import Hardware
from tirg.runtime.progress import progress_bar
from tirg.runtime.transfer import staged, to_device
from tirg.runtime.workers import ahead
from tirg.training.budget import Budget
from tirg.training.feed import Draw, Images, feed
from tirg.training.optimization import Updater, set_betas, set_rate
from tirg.training.parallel import all_gather, all_max
from tirg.training.sampler import Sampler
from tirg.training.step import TrainingModel, map_shape

_UPDATES_PER_STEP, _IMAGES_PER_TRAINED = 4, 2
_MAX_BYTES = 2**30  # Of whole feature maps, so that every composer gets the same images.
_ENCODING_COST, _UPDATE_SECONDS = 0.25, 0.015  # These estimates only divide a budget in minutes.


class Plan(NamedTuple):
    updates: int
    images: int


class Refit:
    def __init__(
        self, model: TrainingModel, call: Callable[..., Tensor], sampler: Sampler, hardware: Hardware
    ) -> None:
        self._model, self._call, self._sampler, self._hardware = model, call, sampler, hardware
        self._wanted = sampler.sampling.head_updates
        values = map_shape(model.network).numel() if self._wanted else 1
        self._most_images = min(len(sampler.sources), _MAX_BYTES // (values * torch.bfloat16.itemsize))

    def plan(self, steps: int) -> Plan:
        """What follows a run of this many steps. It shrinks to nothing as the run gets longer."""
        updates, batch = (
            max(0, min(_UPDATES_PER_STEP * steps, self._wanted - steps)),
            self._sampler.config.batch,
        )
        return Plan(updates, min(self._most_images, batch * min(_IMAGES_PER_TRAINED * steps, updates)))

    def expected_seconds(self, steps: int, seconds: float) -> float:
        """How long it will take after this many steps, if they took this long."""
        updates, images = self.plan(steps)
        step = seconds / max(1, steps)
        # With its encoding, an update must not count for more than a step, or the spent budget would fall.
        update = min(_UPDATE_SECONDS, (1 - _ENCODING_COST) * step)
        return update * updates + _ENCODING_COST * step * images / self._sampler.config.batch

    def run(self, steps: int, images: Images, budget: Budget, stopping: Callable[[], bool]) -> int:
        """Returns the number of updates made. They are fewer than planned if the minutes run out."""
        updates, count = self.plan(steps)
        if not updates:
            return 0
        sampler = self._sampler.for_refit(count)
        maps = self._encode(sampler, images, budget.rest(), stopping)
        sampler.sources = sampler.sources[: len(maps)]
        rows = np.zeros(len(sampler.images), np.int64)
        rows[sampler.positions(sampler.sources)] = np.arange(len(sampler.sources))
        model, network, device = self._model, self._model.network, self._hardware.device
        draw = Draw(sampler, network.text.tokenize, 0, network.image.identity is not None)
        # The longer that the heads have trained already, the less a new schedule should disturb them.
        rate = sampler.config.lr * min(1, updates / steps)
        updater = Updater(model.head_rates(), rate, sampler.config, self._hardware)
        set_betas(updater.optimizer, sampler.config, updates)
        batches = feed(draw, images._replace(read=rows.__getitem__), device, steps)
        done, clock = 0, budget.rest()
        with closing(batches), model.fixed_backbone(), progress_bar("Refitting", updates, "updates") as bar:
            while True:
                spent, stop = all_max(max(clock(), (done + 0.5) / updates), stopping())
                if spent >= 1 or stop:
                    return done
                (batch,) = next(batches)
                assert batch.images is not None
                sampler.seed_torch(batch.step)
                set_rate(updater.optimizer, sampler.config, steps, spent)
                stored = batch._replace(images=maps[batch.images].float(), products=None)
                updater.update(self._call(model.stored_loss, stored))
                done += 1
                bar.update()

    @torch.no_grad()
    def _encode(
        self, sampler: Sampler, images: Images, clock: Callable[[], float], stopping: Callable[[], bool]
    ) -> Tensor:
        """The maps of the sampler's sources, or of as many as take half of the remaining minutes."""
        network, device, size = self._model.network, self._hardware.device, sampler.config.batch
        image = network.image
        if not image.frozen:
            image = deepcopy(image).eval()
            image.optimise(self._hardware.dtype)
        keeps_layout = network.composer.takes_map or image.identity is not None
        positions = sampler.positions(sampler.sources)
        batches = np.resize(positions, (math.ceil(len(positions) / size), size))[:, distributed.shard(size)]
        stored = []
        for inputs in ahead(lambda batch: staged(images.read(batch), device), list(batches), images.workers):
            maps = (
                to_device(inputs, device) if image.frozen else image.maps(to_device(inputs, device)).float()
            )
            stored.append(all_gather(maps if keeps_layout else image.pool(maps)).bfloat16())
            if any(all_max(clock() > 0.5, stopping())):
                break
        return torch.cat(stored)
