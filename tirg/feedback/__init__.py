"""Relevance feedback: new scores for a gallery, from the images that a user has marked."""

import numpy as np
import torch
from torch import Tensor

from tirg.config import FeedbackConfig
from tirg.feedback.learners import Learner, bayes, svm
from tirg.types import Array

_BLOCK_DISTANCES = 2**19
_LIKED, _UNLIKED = 2.0, 0.4  # Rocchio's weights, beside 1 for the query.


class Feedback:
    """Every learner works from squared distances to the marks, so a round is one pass over the gallery."""

    def __init__(self, vectors: Array, settings: FeedbackConfig) -> None:
        self._vectors, self._settings = torch.from_numpy(vectors), settings
        self._lengths = self._vectors.norm(dim=1).square_()

    def refine(self, method: str, marked: Array, liked: Array, first: Tensor | None) -> Tensor:
        """A score for each image.

        Args:
            marked: distinct gallery positions.
            liked: for each of them, whether it is relevant.
            first: the query's own scores, if there is a query.

        With only one kind of mark there is no boundary to learn, and every method is Rocchio's.
        """
        if not len(marked) and first is not None:
            return first
        if method == "rocchio" or liked.all() or not liked.any():
            return self._rocchio(marked, liked, first)
        among = self._distances(torch.from_numpy(marked), marked).double().numpy()
        learners = [bayes(among, liked, self._vectors.shape[1])] if "bayes" in method else []
        learners += [svm(among, liked, self._settings.gamma, self._settings.c)] if "svm" in method else []
        *filters, scores = self._rate(marked, learners)
        for odds in filters:  # What the filter rejects ranks after the rest, in the same order.
            scores = torch.where(odds > 0, scores, scores - (scores.max() - scores.min() + 1))
        return scores

    def _rocchio(self, marked: Array, liked: Array, first: Tensor | None) -> Tensor:
        scores = torch.zeros(len(self._vectors)) if first is None else _standardised(first)
        for members, weight in ((marked[liked], _LIKED), (marked[~liked], -_UNLIKED)):
            if len(members):
                nearness = torch.addmv(-self._lengths, self._vectors, self._vectors[members].mean(0), alpha=2)
                scores += weight * _standardised(nearness)
        return scores

    def _distances(self, rows: slice | Tensor, marked: Array) -> Tensor:
        distances = torch.addmm(self._lengths[marked], self._vectors[rows], self._vectors[marked].T, alpha=-2)
        return distances.add_(self._lengths[rows, None]).clamp_min_(0)

    def _rate(self, marked: Array, learners: list[Learner]) -> Tensor:
        step, rated = max(1, _BLOCK_DISTANCES // len(marked)), []
        for start in np.arange(0, len(self._vectors), step):
            distances = self._distances(slice(start, start + step), marked)
            rated.append(torch.stack([learner(distances) for learner in learners]))
        return torch.cat(rated, 1)


def _standardised(scores: Tensor) -> Tensor:
    """Images that the first query left out count as its worst."""
    finite = scores[scores > -torch.inf]
    if not len(finite):
        return torch.zeros_like(scores)
    return (scores.clamp_min(finite.min()) - finite.mean()) / finite.std(correction=0).clamp_min(1e-12)
