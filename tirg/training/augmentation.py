"""Flips and shifts of a whole batch, on the device that holds it."""

import torch
from torch import Tensor


def augment(pixels: Tensor, moves: Tensor, flip: bool, shift: float) -> Tensor:
    """Mirror and move (images, height, width, 3) as `moves` (images, 3) say. Edges repeat to fill gaps."""
    count, height, width, _ = pixels.shape
    reach = round(shift * min(height, width))
    if not flip and not reach:
        return pixels
    offsets = (moves[:, 1:] * (2 * reach + 1)).long() - reach
    rows = (torch.arange(height, device=pixels.device) + offsets[:, :1]).clamp(0, height - 1)
    columns = (torch.arange(width, device=pixels.device) + offsets[:, 1:]).clamp(0, width - 1)
    if flip:
        columns = torch.where(moves[:, :1] < 0.5, width - 1 - columns, columns)
    return pixels[
        torch.arange(count, device=pixels.device)[:, None, None], rows[:, :, None], columns[:, None]
    ]
