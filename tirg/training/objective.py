"""From a batch to its loss: which anchors meet which candidates."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tirg import distributed
from tirg.config import Config
from tirg.hardware import Hardware
from tirg.models.loss import k_negative_loss, similarity
from tirg.models.network import Network
from tirg.training.augmentation import augment
from tirg.training.captions import Captions
from tirg.training.sampler import Batch


class Objective(nn.Module):
    """The network, with the parameters that only training needs."""

    def __init__(
        self, network: Network, label_counts: dict[str, int], config: Config, hardware: Hardware
    ) -> None:
        super().__init__()
        self.network, self.config, self.hardware = network, config, hardware
        self.scale = nn.Parameter(torch.tensor(config.loss.scale))
        self.captions = None
        if config.loss.candidates != "images":
            self.captions = Captions(label_counts, config.model.dim, config.loss.max_captions)

    def forward(self, pixels: Tensor, batch: Batch) -> Tensor:
        """The whole batch's loss, from this process's share of its pixels."""
        device, train = self.hardware.device, self.config.train
        moves = torch.from_numpy(batch.moves[batch.own_rows()]).to(device)
        pixels = augment(pixels.to(device), moves, train.flip, train.shift)
        texts = batch.texts[distributed.share(len(batch.texts))]
        own_sources = len(texts) // train.edits
        with self.hardware.autocast():
            maps = self.network.image.maps(pixels)  # Sources and targets in one pass.
            vectors = self.network.image.embed(maps)
            of_source = torch.arange(len(texts), device=device) // train.edits
            composed = self.network.compose(maps, vectors, of_source, texts)
        queries = self._points(composed)
        labels = torch.from_numpy(batch.target_labels).to(device)
        loss = queries.new_zeros(())
        if len(batch.targets):
            loss = loss + self._against_images(queries, self._points(vectors[own_sources:]), labels)
        if self.captions is not None:
            sources = self._points(vectors[:own_sources])
            source_labels = torch.from_numpy(batch.source_labels).to(device)
            loss = loss + self._against_captions(self.captions, [(sources, source_labels), (queries, labels)])
        return loss

    def _points(self, embeddings: Tensor) -> Tensor:
        return self.scale * distributed.gather(F.normalize(embeddings.float()))

    def _against_images(self, queries: Tensor, targets: Tensor, labels: Tensor) -> Tensor:
        loss = self.config.loss
        positive = torch.arange(len(queries), device=queries.device)
        kinds = positive if loss.same_label_negatives else labels
        if loss.targets_anchor:
            positive, kinds = torch.cat([positive + len(queries), positive]), kinds.repeat(2)
            queries = targets = torch.cat([queries, targets])
        return self._loss(similarity(queries, targets, loss.kernel), positive, kinds[:, None] != kinds)

    def _against_captions(self, captions: Captions, terms: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Each term pulls its anchors to the captions with its labels."""
        vectors, offsets, columns = captions(torch.cat([labels for _, labels in terms]))
        candidates, everyone = self.scale * vectors, torch.arange(len(vectors), device=vectors.device)
        losses = []
        for (anchors, _), positive in zip(terms, columns.split([len(a) for a, _ in terms]), strict=True):
            scores = similarity(anchors, candidates, self.config.loss.kernel) + offsets
            losses.append(self._loss(scores, positive, positive[:, None] != everyone))
        return torch.stack(losses).sum()

    def _loss(self, scores: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        k = self.config.loss.k
        return k_negative_loss(scores, positive, negative, None if k == "all" else k, self.config.loss.sets)
