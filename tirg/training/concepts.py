"""An auxiliary loss: a linear classifier must find each target image's concepts in its embedding.

Contrastive training needs only what tells a step's images apart. In CSS that is seldom a shape, so without
this loss the encoder is slow to learn shapes.
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from tirg.core.errors import TirgError
from tirg.training.augmentation import can_be_recoloured, mirrored, recoloured_text
from tirg.types import Array, Item

_UNCHANGED = (0, 1, 2)
_INITIAL_LOGIT = -2.3  # An image shows few of the concepts.


class ConceptLabels:
    """The concepts that the training images show after augmentation."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.names = sorted({name for item in items for name in item.classes})
        if not self.names:
            raise TirgError("These images have no attributes or captions to predict. Set loss.concepts=0.")
        column = {name: number for number, name in enumerate(self.names)}
        self._columns = [[column[name] for name in item.classes] for item in items]
        # A concept that an augmentation turns into an unknown one gets the column -1.
        self._renamed = {
            (flip, order): np.array([column.get(_renamed(name, flip, order), -1) for name in self.names])
            for flip in (False, True)
            for order in permutations(range(3))
        }

    def __call__(self, positions: Sequence[int], flips: Array, orders: Array) -> Array:
        """Bool, (images, concepts), for these of the items with these flips and orders of channels."""
        shown = np.zeros((len(positions), len(self.names) + 1), bool)
        for row, position, flip, order in zip(shown, positions, flips.tolist(), orders.tolist(), strict=True):
            row[self._renamed[flip, tuple(order)][self._columns[position]]] = True
        return shown[:, :-1].copy()


def _renamed(name: str, flip: bool, order: tuple[int, ...]) -> str:
    if order != _UNCHANGED:
        name = recoloured_text(name, np.array(order)) if can_be_recoloured(name) else ""
    return mirrored(name) if flip else name


class ConceptLoss(nn.Module):
    """The binary cross-entropy, summed over the concepts. The model that ranks does not keep its weights."""

    def __init__(self, width: int, concepts: int, weight: float) -> None:
        super().__init__()
        self.classifier, self._weight = nn.Linear(width, concepts), weight
        nn.init.constant_(self.classifier.bias, _INITIAL_LOGIT)

    def forward(self, embeddings: Tensor, shown: Tensor) -> Tensor:
        logits = self.classifier(F.normalize(embeddings) * embeddings.shape[1] ** 0.5)
        return self._weight * F.binary_cross_entropy_with_logits(logits, shown.float()) * shown.shape[1]
