"""A convolution that is faster on the small feature maps of small images."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_MAX_CELLS, _MIN_CHANNELS = 16, 256  # Beyond these, oneDNN's convolution is as fast.


class SmallMapConv(nn.Conv2d):
    """Computes a small output as one matrix product (im2col), which is twice as fast in bfloat16 on a CPU."""

    def forward(self, maps: Tensor) -> Tensor:
        rounds = torch.is_autocast_enabled("cpu") or maps.dtype == torch.bfloat16
        if not (maps.is_cpu and rounds) or (windows := self._windows(*maps.shape[2:])) is None:
            return super().forward(maps)
        cells = F.pad(maps.permute(0, 2, 3, 1).flatten(1, 2), (0, 0, 0, 1))  # The last cell is the padding.
        columns = cells.index_select(1, windows.flatten()).view(len(maps), *windows.shape[:2], -1)
        return F.linear(columns, self.weight.permute(0, 2, 3, 1).flatten(1), self.bias).permute(0, 3, 1, 2)

    def _windows(self, rows: int, columns: int) -> Tensor | None:
        """The input cells that each output cell reads, as (rows, columns, 3, 3), unless it has too many."""
        cells = F.pad(torch.arange(rows * columns).view(rows, columns), (1, 1, 1, 1), value=rows * columns)
        windows = cells.unfold(0, 3, self.stride[0]).unfold(1, 3, self.stride[1])
        return windows if windows.shape[:2].numel() <= _MAX_CELLS else None


def use_small_map_convs(module: nn.Module) -> None:
    """Make each wide and plain 3 × 3 convolution a `SmallMapConv`. Its weights and their names stay."""
    for conv in module.modules():
        if type(conv) is nn.Conv2d and conv.in_channels >= _MIN_CHANNELS:
            shape = conv.kernel_size, conv.padding, conv.padding_mode, conv.dilation, conv.groups
            if shape == ((3, 3), (1, 1), "zeros", (1, 1), 1):
                conv.__class__ = SmallMapConv
