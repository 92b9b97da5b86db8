"""ARTEMIS (Delmas et al. 2022): the text weights the dimensions on which each candidate is compared."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tirg.models.composers.base import Composer
from tirg.models.options import ArtemisOptions

_MIN_WEIGHT = 1e-9


class Artemis(Composer):
    """The score of a candidate t is cos(b ⊙ image, b ⊙ t) + cos(W text, a ⊙ t).

    The terms are implicit similarity and explicit matching, and a and b are attention weights from the
    text. A query holds each term's vector and weights side by side.
    """

    config: ArtemisOptions
    has_vectors = False

    def __init__(self, width: int, config: ArtemisOptions) -> None:
        super().__init__(width, config)

        def attention() -> nn.Module:
            layers = nn.Linear(config.text_dim, width), nn.ReLU(), nn.Linear(width, width)
            return nn.Sequential(*layers, nn.Softmax(1))

        self.query_width = (4 if config.terms == "both" else 2) * width
        self.norm = nn.BatchNorm1d(config.text_dim)
        self.implicit = attention() if config.terms != "explicit" else None
        self.explicit = attention() if config.terms != "implicit" else None
        self.project = nn.Linear(config.text_dim, width) if self.explicit else None

    def forward(self, image: Tensor, text: Tensor) -> Tensor:
        # A longer feature would saturate the softmax within a few steps, and leave it no gradient.
        text, parts = F.normalize(self.norm(text)), []
        if self.implicit:
            weights = self.implicit(text)
            parts += [weights * image, weights]
        if self.explicit and self.project:
            parts += [self.project(text), self.explicit(text)]
        return torch.cat([F.normalize(part.float()) for part in parts], 1)

    def score_images(self, queries: Tensor, images: Tensor) -> Tensor:
        """Two matrix products for each term, so that no (queries, images, dim) tensor is needed."""
        units, parts = F.normalize(images), queries.split(images.shape[1], 1)
        squares, cosines = units.square(), []
        for vectors, weights in zip(parts[::2], parts[1::2], strict=True):
            weights = F.normalize(weights + _MIN_WEIGHT)  # The zeros after a plain image weight all alike.
            lengths = (weights.square() @ squares.T).clamp_min(_MIN_WEIGHT**2).sqrt()
            cosines.append((F.normalize(vectors) * weights) @ units.T / lengths)
        return torch.stack(cosines).sum(0) * queries.norm(dim=1, keepdim=True) * images.norm(dim=1)
