"""The sum of the two directions. Over paired towers it needs no training."""

from torch import Tensor
from torch.nn import functional as F

from tirg.config import ModelConfig
from tirg.models.composers import Composer, to_width


class Sum(Composer):
    needs_image = False

    def __init__(self, width: int, config: ModelConfig) -> None:
        super().__init__(width, config)
        self.project, self.mix = to_width(width, config), config.mix

    def forward(self, image: Tensor, text: Tensor) -> Tensor:
        return self.mix[0] * F.normalize(image) + self.mix[1] * F.normalize(self.project(text))
