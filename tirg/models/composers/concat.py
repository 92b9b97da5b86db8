"""Concatenation and a two-layer perceptron."""

import torch
from torch import Tensor, nn

from tirg.config import ModelConfig
from tirg.models.composers import Composer


class Concat(Composer):
    def __init__(self, width: int, config: ModelConfig) -> None:
        super().__init__(width, config)
        joined = width + config.text_dim
        self.layers = nn.Sequential(
            nn.BatchNorm1d(joined),
            nn.ReLU(),
            nn.Linear(joined, joined),
            nn.BatchNorm1d(joined),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            nn.Linear(joined, width),
        )

    def forward(self, image: Tensor, text: Tensor) -> Tensor:
        return self.layers(torch.cat([image, text], 1))
