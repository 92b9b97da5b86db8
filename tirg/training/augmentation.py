"""Flips, shrinking and recolouring of a whole batch, on the device that holds it."""

import re
from typing import Any

import torch
from torch import Tensor

from tirg.language.english import names_a_colour
from tirg.types import Array

_BACKGROUND_RANGE = 14  # Levels of 255.
_CHANNELS = {"red": "r", "green": "g", "blue": "b", "yellow": "rg", "cyan": "gb", "purple": "rb"}
_NAMED = {channels: name for name, channels in _CHANNELS.items()}
_RENAMED = re.compile(rf"(?i)\b(?:{'|'.join(_CHANNELS)}|gr[ae]y|black|white)\b")


def flips(draws: Any) -> Any:
    return draws < 0.5


def mirrored(text: str) -> str:
    """The text for the flipped image: `left` and `right` are swapped."""
    return re.sub(r"(?i)\b(?:(left)|right)\b", lambda side: "right" if side[1] else "left", text)


def can_be_recoloured(text: str) -> bool:
    """Whether each colour that it names still has a name once the channels are shuffled, as brown has not."""
    return not names_a_colour(_RENAMED.sub("", text))


def recoloured_text(text: str, order: Array) -> str:
    """The text for images whose channels are put in this order."""

    def renamed(colour: re.Match[str]) -> str:
        bright = _CHANNELS.get(colour[0].lower(), "")
        return _NAMED.get(
            "".join("rgb"[new] for new, old in enumerate(order) if "rgb"[old] in bright), colour[0]
        )

    return _RENAMED.sub(renamed, text)


def recoloured(pixels: Tensor, orders: Tensor) -> Tensor:
    """Each image with its red, green and blue in the order given."""
    return pixels.gather(3, orders[:, None, None].expand_as(pixels))


def repainted(pixels: Tensor, draws: Tensor) -> Tensor:
    """Imitate another colourway: all but the background gets one new colour, and keeps its shading.

    `draws` is (images, 5) and uniform. The background is what has the colour of the top left corner.
    """
    values, draws = pixels.float(), draws[:, None, None]
    background = values[:, :2, :2].mean((1, 2), keepdim=True)
    product = ((values - background).abs().amax(3, keepdim=True) / _BACKGROUND_RANGE).clamp_max(1).square()
    grey = values.mean(3, keepdim=True)
    shading = grey - (grey * product).sum((1, 2), keepdim=True) / (product.sum((1, 2), keepdim=True) + 1)
    lightness, contrast, hue = draws.split([1, 1, 3], 3)
    colour = 15 + 220 * lightness + 640 * (hue - 0.5) ** 3
    return values.lerp((colour + (0.5 + contrast) * shading).clamp(0, 255), product).to(pixels.dtype)


def flipped(pixels: Tensor, draws: Tensor) -> Tensor:
    """Mirror those of (images, height, width, 3) whose first uniform draw says so."""
    return torch.where(flips(draws[:, :1, None, None]), pixels.flip(2), pixels)


def halved(pixels: Tensor) -> Tensor:
    """The rounded mean of each 2 × 2 block, in integers."""
    rows = pixels[:, :-1:2].short() + pixels[:, 1::2]
    return (rows[:, :, :-1:2] + rows[:, :, 1::2]).add_(2).bitwise_right_shift_(2).to(pixels.dtype)
