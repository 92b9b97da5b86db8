"""What every objective provides."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tirg.models.objectives.k_negative import Product
from tirg.models.options import ObjectiveOptions


class Embeddings(NamedTuple):
    """One step over all processes. Embeddings are float32 and not normalised; labels are numbers."""

    queries: Tensor
    targets: Tensor
    """A target image for each query. It has no rows if the objective asks the sampler for none."""
    target_labels: Tensor
    sources: Tensor
    """A row for each source image. The queries of one source are consecutive."""
    source_labels: Tensor
    answers: Tensor | None = None
    """Where queries have several right answers: (queries, labels), 1 if right, -1 if refused, or else 0."""
    refitting: bool = False
    """Whether no backbone ran for this step, so that the objective is most of its cost."""


class Objective(nn.Module):
    """`forward(embeddings)` returns the loss. Its parameters are trained, but are not part of the model."""

    config: ObjectiveOptions

    def __init__(self, dim: int, label_counts: Mapping[str, int], config: ObjectiveOptions) -> None:
        """`label_counts` gives each training label's number of images, in the order of their numbers."""
        super().__init__()
        self.config = config
        self.score: Product = torch.inner
        """Scores queries against images, as (queries, images). The trainer sets it to the composer's."""
        self.autocast: Callable[[], AbstractContextManager[object]] = nullcontext
        """Enters the run's precision, for a product that is too large for float32."""
        self.scale = nn.Parameter(torch.tensor(config.scale))

    def scaled(self, embeddings: Tensor) -> Tensor:
        """The embeddings normalised, and multiplied by the learned scale."""
        return self.scale * F.normalize(embeddings)

    def replay_loss(self, queries: Tensor, target_labels: Tensor, answers: Tensor | None = None) -> Tensor:
        """The loss of a composer-only replay step. It is needed only if the options ask for such steps."""
        raise NotImplementedError
