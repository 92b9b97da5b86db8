"""In-batch negatives: each query is contrasted with the step's target images."""

import torch
from torch import Tensor

from tirg.core.errors import TirgError
from tirg.models.objectives.base import Embeddings, Objective
from tirg.models.objectives.k_negative import Product, k_negative_loss, similarity
from tirg.models.options import ImageObjectiveOptions


class ImageObjective(Objective):
    config: ImageObjectiveOptions

    def forward(self, batch: Embeddings) -> Tensor:
        queries, targets = self.scaled(batch.queries), self.scaled(batch.targets)
        return in_batch_loss(queries, targets, batch.target_labels, self.config, self.score)


def in_batch_loss(
    queries: Tensor,
    targets: Tensor,
    labels: Tensor,
    config: ImageObjectiveOptions,
    score: Product = torch.inner,
) -> Tensor:
    positive = torch.arange(len(queries), device=queries.device)
    classes = positive if config.same_label_negatives else labels
    if config.targets_anchor:
        if queries.shape != targets.shape:
            raise TirgError("This composer's queries cannot be candidates. Set loss.targets_anchor=false.")
        positive, classes = torch.cat([positive + len(queries), positive]), classes.repeat(2)
        queries = targets = torch.cat([queries, targets])
    scores = similarity(queries, targets, config.kernel, score)
    return k_negative_loss(scores, positive, classes[:, None] != classes, config.k, config.sets)
