"""The baselines that see only one half of a query."""

from torch import Tensor, nn

from tirg.config import ModelConfig
from tirg.models.composers import Composer


class ImageOnly(Composer):
    def forward(self, image: Tensor, text: Tensor) -> Tensor:
        return image


class TextOnly(Composer):
    sees_image = False

    def __init__(self, width: int, config: ModelConfig) -> None:
        super().__init__(width, config)
        self.project = nn.Identity() if config.text_dim == width else nn.Linear(config.text_dim, width)

    def forward(self, image: Tensor, text: Tensor) -> Tensor:
        return self.project(text)
