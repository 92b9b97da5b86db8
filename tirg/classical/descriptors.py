"""SIFT and colour descriptors on a dense grid, for a batch of images at once.

A descriptor is 4 × 4 neighbouring cells. Pixels are pooled into cells, by rows and then by columns,
so each cell is computed once for the 16 descriptors that contain it.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

SPAN = 5
"""A descriptor's side in cells: four, plus half a cell of bilinear interpolation on each side."""
_ORIENTATIONS = 8
SIFT_WIDTH = 4 * 4 * _ORIENTATIONS
_MIN_GRADIENT = 2e-3  # A patch with a smaller mean gradient is noise, which normalisation would amplify.


class Descriptors(NamedTuple):
    vectors: Tensor
    """(images, points, dimensions)."""
    places: Tensor
    """(images, points, 3): x and y as fractions of the width and height, and the patch's side in pixels."""
    found: Tensor
    """Bool, (images, points). False marks the padding of an image with few keypoints."""


def grey(pixels: Tensor) -> Tensor:
    """From uint8 (images, height, width, 3) to (images, 1, height, width) in [0, 1]."""
    return (pixels.float() @ torch.tensor([0.299, 0.587, 0.114], device=pixels.device).div(255))[:, None]


def upsample_to(images: Tensor, side: int) -> Tensor:
    size = [max(length, side) for length in images.shape[2:]]
    return F.interpolate(images, size, mode="bilinear") if min(images.shape[2:]) < side else images


def pyramid(images: Tensor, step: float, smallest: int) -> Iterator[Tensor]:
    """The images, downsampled repeatedly by `step` while both sides have at least `smallest` pixels."""
    size = torch.tensor(images.shape[2:])
    yield images
    while (size := size / step).round().min() >= smallest:
        images = F.interpolate(images, size.round().int().tolist(), mode="bilinear", antialias=True)
        yield images


def sift(images: Tensor, cell: int) -> Tensor:
    """Upright RootSIFT with a stride of one cell: (images, rows, columns, 128). A flat patch gives 0."""
    padded = F.pad(images, (1, 1, 1, 1), "replicate")[:, 0]
    dx, dy = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    magnitude = torch.hypot(dx, dy).mul_(0.5)[..., None]
    angle = torch.atan2(dy, dx).mul_(_ORIENTATIONS / (2 * math.pi)).add_(_ORIENTATIONS)[..., None]
    lower = angle.long()
    upper_vote = angle.frac_().mul_(magnitude)
    votes = images.new_zeros(*dx.shape, _ORIENTATIONS)
    votes.scatter_(3, lower.bitwise_and_(_ORIENTATIONS - 1), magnitude.sub_(upper_vote))
    votes.scatter_(3, lower.add_(1).bitwise_and_(_ORIENTATIONS - 1), upper_vote)
    vectors = _windows(_pool(votes, cell))
    textured = vectors.mean(3, keepdim=True) * _ORIENTATIONS > _MIN_GRADIENT
    vectors = vectors.clamp_max_(0.2 * vectors.norm(dim=3, keepdim=True))
    return vectors.mul_(textured / vectors.sum(3, keepdim=True).clamp_min_(1e-12)).sqrt_()


def colour(images: Tensor, cell: int) -> Tensor:
    """Each cell's mean and standard deviation of red, green and blue: (images, rows, columns, 96)."""
    values = images.permute(0, 2, 3, 1)
    mean, mean_square = _pool(values, cell), _pool(values.square(), cell)
    return _windows(torch.cat([mean, (mean_square - mean.square()).clamp_min_(1e-4).sqrt_()], 3))


def dense(describe: Callable[[Tensor, int], Tensor], images: Tensor, cell: int, scales: int) -> Descriptors:
    """`sift` or `colour` over a pyramid whose scales are √2 apart."""
    side, height, images = SPAN * cell, images.shape[2], upsample_to(images, SPAN * cell)
    vectors, places = [], []
    for _, level in zip(range(scales), pyramid(images, math.sqrt(2), side), strict=False):
        vectors.append(describe(level, cell).flatten(1, 2))
        places.append(_places(*level.shape[2:], cell, side * height / level.shape[2]))
    where = torch.cat(places).to(images.device).expand(len(images), -1, -1)
    return Descriptors(torch.cat(vectors, 1), where, torch.ones_like(where[..., 0], dtype=torch.bool))


@lru_cache(maxsize=64)
def _places(height: int, width: int, cell: int, side: float) -> Tensor:
    y, x = (((torch.arange(n // cell - 4) + SPAN / 2) * cell + n % cell / 2) / n for n in (height, width))
    return torch.cartesian_prod(y, x, torch.tensor([side]))[:, [1, 0, 2]]


def _pool(maps: Tensor, cell: int) -> Tensor:
    """From (images, height, width, channels) to (images, rows, columns, channels)."""
    rows = _pool_lines(maps.flatten(2), cell).view(-1, *maps.shape[2:])
    return _pool_lines(rows, cell).unflatten(0, (len(maps), -1))


def _pool_lines(lines: Tensor, cell: int) -> Tensor:
    """From (lines, pixels, values) to (lines, cells, values)."""
    bags, weights = _cell_pixels(*lines.shape[:2], cell, lines.device)
    pooled = F.embedding_bag(bags, lines.flatten(0, 1), mode="sum", per_sample_weights=weights)
    return pooled.unflatten(0, (len(lines), -1))


@lru_cache(maxsize=64)
def _cell_pixels(lines: int, length: int, cell: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each cell's pixels and their weights. A pixel is interpolated linearly into its two nearest cells."""
    first, shift = divmod(length % cell / 2, 1)  # The cells are centred on the line.
    pixels = torch.arange(lines * length, dtype=torch.int32).view(lines, length)
    bags = pixels[:, int(first) :].unfold(1, 2 * cell, cell).flatten(0, 1).contiguous()
    distances = (torch.arange(2 * cell) + (0.5 - shift - cell)).abs()
    return bags.to(device), ((cell - distances) / cell**2).repeat(len(bags), 1).to(device)


def _windows(cells: Tensor) -> Tensor:
    channels = cells.shape[3]
    return cells.flatten(2).unfold(2, 4 * channels, channels).unfold(1, 4, 1).mT.flatten(3).contiguous()
