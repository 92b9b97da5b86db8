"""Ways to join an image and a text into a query. Each has a line in `tirg.registry.COMPOSERS`."""

from typing import ClassVar

from torch import nn

from tirg.config import ModelConfig


class Composer(nn.Module):
    """`forward(image, text)` returns a tensor of the image's shape. The text is (queries, text_dim)."""

    takes_map: ClassVar[bool] = False
    """Whether the image is its feature map (queries, width, rows, columns) or its vector (queries, width)."""

    sees_image: ClassVar[bool] = True
    """False lets a search give a text alone."""

    def __init__(self, width: int, config: ModelConfig) -> None:
        super().__init__()
