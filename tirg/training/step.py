"""From a sampled batch to its loss."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tirg.models.composers import Composed
from tirg.models.identity import gate_loss, identity_loss
from tirg.models.network import Network
from tirg.models.objectives import Embeddings, Objective
from tirg.runtime import distributed
from tirg.runtime.hardware import Hardware
from tirg.training.augmentation import flipped, halved, recoloured, repainted
from tirg.training.concepts import ConceptLoss
from tirg.training.feed import Inputs
from tirg.training.parallel import all_gather
from tirg.training.sampler import REPLAY_WINDOW, SOURCES_PER_COPY, Sampler

_MIN_HALVED = 192  # Pixels. Half of a smaller image loses too much.


class TrainingModel(nn.Module):
    """The network with its objective. Each process encodes its shard, and gets the whole batch's loss."""

    recent: Tensor
    """The replay buffer: the last few steps' sources, as their vectors or their flattened maps."""

    def __init__(self, network: Network, objective: Objective, sampler: Sampler, hardware: Hardware) -> None:
        super().__init__()
        self.network, self.objective = network, objective
        self._config, self._hardware = sampler.config, hardware
        composer = network.composer
        learns = not network.text.frozen or bool(list(composer.parameters()))
        self.can_replay = learns and composer.reads_text
        """Whether there is anything for a replay step to train."""
        replays = self.can_replay and (sampler.sampling.replay_maps or not composer.takes_map)
        self.replay_steps = sampler.sampling.replay_steps if replays else 0
        if self.replay_steps:
            self._shape = map_shape(network) if composer.takes_map else torch.Size([network.image.width])
            slots = REPLAY_WINDOW, self._config.batch
            self.register_buffer("recent", torch.zeros(*slots, self._shape.numel()))
        self.concepts: ConceptLoss | None = None
        if sampler.concepts:
            sizes = network.image.attribute_width, len(sampler.concepts.names)
            self.concepts = ConceptLoss(*sizes, sampler.sampling.concepts)
        objective.score, objective.autocast = composer.score_images, hardware.autocast
        self.half_size = False
        """Whether large images are shrunk to half their size in this step."""

    def rates(self) -> dict[Tensor, float]:
        """Each learned weight's learning rate, as a multiple of `train.lr`."""
        network = self.network
        factors = {
            p: part.lr_factor for part in (network.image, network.text) for p in part.base_parameters()
        }
        weights = self.objective.scale, *self.parameters()
        return {weight: factors.get(weight, 1.0) for weight in weights if weight.requires_grad}

    def head_rates(self) -> dict[Tensor, float]:
        """Those of the weights that learn from stored maps. The identity part needs pairs of images."""
        image = self.network.image
        fixed = {*image.base_parameters(), *(image.identity.parameters() if image.identity else ())}
        return {weight: factor for weight, factor in self.rates().items() if weight not in fixed}

    @contextmanager
    def fixed_backbone(self) -> Iterator[None]:
        self.network.image.eval()
        try:
            yield
        finally:
            self.network.image.train()

    def loss(self, batch: Inputs[Tensor]) -> Tensor:
        assert batch.images is not None
        with self._hardware.autocast():
            maps = batch.images if self.network.image.frozen else self._backbone(batch.images, batch)
        return self._loss(maps, batch, refitting=False)

    def stored_loss(self, batch: Inputs[Tensor]) -> Tensor:
        """The loss of a batch whose images are the backbone's maps already."""
        assert batch.images is not None
        return self._loss(batch.images, batch, refitting=True)

    def _loss(self, maps: Tensor, batch: Inputs[Tensor], refitting: bool) -> Tensor:
        assert batch.images is not None
        with self._hardware.autocast():
            vectors = self.network.image.embed(maps)
        local, given = len(batch.source_labels) // distributed.world_size(), len(batch.images)
        dim = self.network.image.attribute_width
        queries, own_loss = self._queries(maps, vectors, vectors[local:given], batch)
        targets, sources = all_gather(vectors[local:given].float()), all_gather(vectors[:local].float())
        if not refitting and batch.step < self.replay_steps:
            kept = sources.detach()
            if self.network.composer.takes_map:  # A map of a half-size image is enlarged to fit.
                kept = all_gather(F.interpolate(maps[:local].detach().float(), self._shape[1:]))
            self.recent[batch.step % REPLAY_WINDOW] = kept.flatten(1)
        parts = targets[:, :dim], batch.target_labels, sources[:, :dim], batch.source_labels, batch.answers
        loss = self.objective(Embeddings(self._attributes(queries), *parts, refitting)) + own_loss
        if self.concepts:
            loss = loss + self.concepts(targets[:, :dim], batch.concepts)
        if batch.products is not None:
            copies = all_gather(vectors[given:].float())
            loss = loss + identity_loss(torch.cat([sources, copies])[:, dim:], batch.products)
        return self._with_gate_loss(loss, queries, sources, batch)

    def replay_loss(self, batch: Inputs[Tensor]) -> Tensor:
        """The composer needs many more updates than the backbone, and on stored embeddings they are cheap."""
        sources = self.recent[batch.step % REPLAY_WINDOW].clone().unflatten(1, self._shape)
        local = sources[distributed.shard(len(sources))]
        with _held_fixed(self.network.image.head):  # A composed map passes through it.
            queries, own_loss = self._queries(local, local, local[:0], batch)
        loss = self.objective.replay_loss(self._attributes(queries), batch.target_labels, batch.answers)
        return self._with_gate_loss(loss + own_loss, queries, sources, batch)

    def _backbone(self, pixels: Tensor, batch: Inputs[Tensor]) -> Tensor:
        """The maps of these images, and then those of the repainted copies of some sources."""
        assert batch.draws is not None
        if self.half_size and self.network.image.takes_any_size and min(pixels.shape[1:3]) >= _MIN_HALVED:
            pixels = halved(pixels)
        if self._config.flip:
            pixels = flipped(pixels, batch.draws)
        if batch.channels is not None:
            pixels = recoloured(pixels, batch.channels)
        if batch.paints is not None:
            copies = repainted(pixels[::SOURCES_PER_COPY][: len(batch.paints)], batch.paints)
            pixels = torch.cat([pixels, copies])
        return self.network.image.maps(pixels, batch.step >= self._config.frozen_steps)

    def _queries(
        self, maps: Tensor, vectors: Tensor, targets: Tensor, batch: Inputs[Tensor]
    ) -> tuple[Tensor, Tensor | float]:
        """The queries of all processes, and the composer's own loss on this one's."""
        # A text alone gets a row of zeros, which is appended.
        maps, vectors = (torch.cat([rows, torch.zeros_like(rows[:1])]) for rows in (maps, vectors))
        sources = batch.text_sources % len(vectors)
        with self._hardware.autocast():
            image, text = self.network.composer_inputs(maps, vectors, sources, batch.texts)
            query = self.network.composer(image, text)
            composed = Composed(image, text, query, targets if len(targets) else None, self._contrast)
            loss = self.network.composer.auxiliary_loss(composed)
            return all_gather(self.network.embed_query(query).float()), 0.0 if loss is None else loss

    def _contrast(self, anchors: Tensor, positives: Tensor) -> Tensor:
        anchors, positives = (self.objective.scaled(all_gather(v.float())) for v in (anchors, positives))
        return F.cross_entropy(anchors @ positives.T, torch.arange(len(anchors), device=anchors.device))

    def _attributes(self, queries: Tensor) -> Tensor:
        """The queries without their identity part."""
        image = self.network.image
        return queries if image.identity is None else queries[:, : image.attribute_width]

    def _with_gate_loss(
        self, loss: Tensor, queries: Tensor, sources: Tensor, batch: Inputs[Tensor]
    ) -> Tensor:
        if batch.identity is None:
            return loss
        dim = self.network.image.attribute_width
        identities = sources[:, dim:].repeat_interleave(len(queries) // len(sources), 0)
        return loss + gate_loss(queries[:, dim:], identities, batch.identity)


@torch.no_grad()
def map_shape(network: Network) -> torch.Size:
    image = network.image
    if image.frozen:  # Its maps are stored pooled.
        return image.pool(torch.zeros(1, image.channels, 1, 1)).shape[1:]
    image.eval()  # So that no batch norm sees this blank image.
    maps = image.maps(torch.zeros(1, *network.size, 3, dtype=torch.uint8, device=image.mean.device))
    image.train(network.training)
    return maps.shape[1:]


@contextmanager
def _held_fixed(module: nn.Module) -> Iterator[None]:
    """What is computed meanwhile gives the module's weights no gradient."""
    module.requires_grad_(False)
    try:
        yield
    finally:
        module.requires_grad_(True)
