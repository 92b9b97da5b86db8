"""A backbone, with the head that turns its last feature map into an embedding."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from PIL.Image import Resampling
from torch import Tensor, nn
from torch.nn import functional as F

from tirg.models.encoders.base import Encoder
from tirg.models.options import ImageEncoderOptions

log = logging.getLogger(__name__)

Size = tuple[int, int]  # Height and width.
Rgb = Sequence[float]


def pooled(maps: Tensor, rows: int, columns: int) -> Tensor:
    """Adaptive average pooling. On MPS it needs sizes that divide the map's, so others use the CPU."""
    uneven = maps.is_mps and (maps.shape[2] % rows or maps.shape[3] % columns)
    return F.adaptive_avg_pool2d(maps.cpu() if uneven else maps, (rows, columns)).to(maps.device)


class _IdentityHead(nn.Sequential):
    """A product's cut and texture show best in a middle stage's map, with its layout kept."""

    def __init__(self, middle_channels: int, channels: int, width: int) -> None:
        self._channels, self._grid = (middle_channels, (3, 2)) if middle_channels else (channels, (1, 1))
        inputs = self._channels * self._grid[0] * self._grid[1]
        super().__init__(nn.BatchNorm1d(inputs), nn.Linear(inputs, width))

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(pooled(maps[:, -self._channels :], *self._grid).flatten(1))


class ImageEncoder(Encoder, ABC):
    mean: Tensor
    std: Tensor
    takes_any_size = False
    middle_channels = 0
    """How many of the map's channels, at its end, come from an earlier stage for the identity part."""
    interpolation = Resampling.BILINEAR
    """The resizing filter that the backbone was pretrained with."""

    def __init__(
        self, config: ImageEncoderOptions, backbone: Any, channels: int, mean: Rgb, std: Rgb
    ) -> None:
        super().__init__()
        self.backbone = backbone.requires_grad_(not config.frozen)
        self.channels, self.frozen = channels, config.frozen
        self._grid, self.lr_factor = config.grid, config.lr
        self.width = config.dim if config.heads else channels * config.grid**2
        self.attribute_width = self.width - (identity := int(config.identity * self.width))
        """The dimensions before the identity part, if there is one."""
        self.head = (
            nn.Linear(channels * config.grid**2, self.attribute_width) if config.heads else nn.Identity()
        )
        self.identity = _IdentityHead(self.middle_channels, channels, identity) if identity else None
        # As buffers, these are stored with the weights.
        self.register_buffer("mean", 255 * torch.tensor(mean))
        self.register_buffer("std", 255 * torch.tensor(std))

    def follow_pretraining(self, config: ImageEncoderOptions, interpolation: Resampling) -> None:
        """Take the pretrained backbone's filter, and keep a transformer's learning rate safe."""
        self.interpolation, limit = interpolation, config.transformer_lr
        is_transformer = any("Attention" in type(module).__name__ for module in self.backbone.modules())
        if is_transformer and not self.frozen and limit is not None and limit < self.lr_factor:
            log.info("The backbone is a transformer, so train.transformer_lr=%g limits its rate.", limit)
            self.lr_factor = limit

    @abstractmethod
    def features(self, images: Tensor, first_stage_learns: bool) -> Tensor:
        """The backbone's last map. A backbone that does its own pooling gives a map of one cell."""

    def maps(self, pixels: Tensor, first_stage_learns: bool = True) -> Tensor:
        """From uint8 (images, height, width, 3) to (images, channels, rows, columns)."""
        scaled = pixels.float().sub_(self.mean).div_(self.std)
        # This permutation copies nothing: it is the channels-last layout that the convolutions want.
        return self.features(scaled.permute(0, 3, 1, 2).to(next(self.parameters()).dtype), first_stage_learns)

    def pool(self, maps: Tensor) -> Tensor:
        return pooled(maps, self._grid, self._grid)

    def embed(self, maps: Tensor) -> Tensor:
        """From feature maps to (images, width)."""
        vectors = self.head(self.pool(maps).flatten(1))
        if self.identity is None:
            return vectors
        parts = [F.normalize(part.float()) for part in (vectors, self.identity(maps))]
        return torch.cat(parts, 1) * self.attribute_width**0.5

    def optimise(self, dtype: torch.dtype) -> None:
        """Convert the backbone for inference. It cannot be trained afterwards."""
        self.backbone.to(dtype=dtype, memory_format=torch.channels_last)
