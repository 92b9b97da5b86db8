"""Training captions as class proxies. They serve the loss only; the model that ranks never sees them."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from tirg.models.encoders.vocabulary import PADDING, Vocabulary
from tirg.models.objectives.base import Embeddings, Objective
from tirg.models.objectives.k_negative import Product, k_negative_loss, similarity
from tirg.models.options import CaptionObjectiveOptions

_REFIT_CAPTIONS = 1024  # More make a refit slower, and no better.


class Candidates(NamedTuple):
    """The captions that a step scores."""

    proxies: Tensor
    """Of unit length."""
    offsets: Tensor
    """Added to their logits."""
    positives: Tensor
    """Each positive's column among them."""
    answers: Tensor | None
    """Their columns of the batch's `answers`."""


class CaptionObjective(Objective):
    """Each source image is classified as its caption, and each query as its target's caption.

    A caption's proxy is the normalised sum of learned word vectors, so a rare caption learns from all the
    images of its words. The log of its count is added to its logit (logit adjustment).
    """

    config: CaptionObjectiveOptions
    tokens: Tensor
    log_counts: Tensor

    def __init__(self, dim: int, label_counts: Mapping[str, int], config: CaptionObjectiveOptions) -> None:
        super().__init__(dim, label_counts, config)
        vocabulary = Vocabulary.of(label_counts)
        self.words = nn.Parameter(0.02 * torch.randn(len(vocabulary), dim))
        tokens = [torch.tensor(vocabulary.encode(caption)) for caption in label_counts]
        self.register_buffer("tokens", pad_sequence(tokens, True, PADDING), persistent=False)
        self.register_buffer("log_counts", torch.tensor(list(label_counts.values())).log(), persistent=False)

    def forward(self, batch: Embeddings) -> Tensor:
        positives = torch.cat([batch.source_labels, batch.target_labels])
        proxies, offsets, columns, answers = self.candidates(positives, batch.answers, batch.refitting)
        source_columns, target_columns = columns.split([len(batch.sources), len(batch.queries)])
        logits = self._logits(batch.sources, proxies, self.scale, torch.inner) + offsets
        loss = self._cross_entropy(logits, source_columns)
        return loss + self._query_loss(batch.queries, proxies, offsets, target_columns, answers)

    def replay_loss(self, queries: Tensor, target_labels: Tensor, answers: Tensor | None = None) -> Tensor:
        with torch.no_grad():
            candidates = self.candidates(target_labels, answers)
        return self._query_loss(queries, *candidates)

    def candidates(
        self, positives: Tensor, answers: Tensor | None = None, refitting: bool = False
    ) -> Candidates:
        tokens, offsets, most = self.tokens, self.log_counts, self.config.max_captions
        count = max(min(most, _REFIT_CAPTIONS) if refitting else most, len(positives) + 1)
        if len(tokens) > count:
            chosen, corrections, positives = _sample(len(tokens), count, positives)
            tokens, answers = tokens[chosen], None if answers is None else answers[:, chosen]
            offsets = offsets[chosen] + corrections
        proxies = F.embedding_bag(tokens, self.words, mode="sum", padding_idx=PADDING)
        return Candidates(F.normalize(proxies), offsets, positives, answers)

    def _query_loss(
        self, queries: Tensor, proxies: Tensor, offsets: Tensor, positive: Tensor, answers: Tensor | None
    ) -> Tensor:
        scale = self.scale.detach() / self.config.temperature**0.5
        logits = self._logits(queries, proxies, scale, self.score) + offsets
        if answers is None:
            return self._cross_entropy(logits, positive)
        logits = logits + self.config.refusal_margin * (answers < 0)
        if self.config.k != "all":
            return k_negative_loss(logits, positive, answers <= 0, self.config.k, self.config.sets)
        # Soft targets in proportion to the counts, so that the query is equally near to each right caption.
        return F.cross_entropy(logits, torch.where(answers > 0, offsets, -torch.inf).softmax(1))

    def _logits(self, anchors: Tensor, proxies: Tensor, scale: Tensor, product: Product) -> Tensor:
        if (
            self.config.kernel != "dot"
        ):  # A distance is a small difference of large terms, so it needs float32.
            return similarity(scale * F.normalize(anchors), scale * proxies, self.config.kernel, product)
        anchors = scale.square() * F.normalize(anchors)
        with self.autocast():
            return product(anchors, proxies)

    def _cross_entropy(self, logits: Tensor, positive: Tensor) -> Tensor:
        if self.config.k == "all":
            return F.cross_entropy(logits, positive)
        negative = positive[:, None] != torch.arange(logits.shape[1], device=logits.device)
        return k_negative_loss(logits, positive, negative, self.config.k, self.config.sets)


def _sample(total: int, count: int, positives: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`count` captions, the positives first; their logits' corrections; and each positive's column.

    No shape depends on a value, as it would with `unique`, so the host need not wait for a GPU.
    """
    keys = torch.rand(total, device=positives.device).index_fill_(0, positives, -1)
    chosen, needed = keys.argsort(stable=True)[:count], (keys < 0).cumsum(0)
    # The correction of a sampled softmax: each sampled caption stands for several.
    correction = ((total - needed[-1]) / (count - needed[-1])).log()
    return chosen, correction * (keys[chosen] >= 0), needed[positives] - 1
