"""SIFT at Harris-Laplace points (Mikolajczyk and Schmid 2004), for a batch of images at once."""

import torch
from torch import Tensor
from torch.nn import functional as F

from tirg.classical.descriptors import SIFT_WIDTH, SPAN, Descriptors, pyramid, sift, upsample_to

_CELL = 4
_SIDE = SPAN * _CELL
_MARGIN = 4  # Keypoints within this many pixels of a level's edge are ignored.
_MIN_RESPONSE = 1e-9  # A corner of about 3% contrast.


def harris_laplace(images: Tensor, count: int, step: float) -> Descriptors:
    """The `count` strongest corners of grey images, each at a scale where its Laplacian peaks.

    Scales differ by a factor of `step`. Downsampling each level makes the derivatives scale-normalised.
    """
    images = upsample_to(images, _SIDE)
    height, device = images.shape[2], images.device
    levels = [_blur(level, 2) for level in pyramid(images, step, _SIDE)]
    laplacians = [_laplacian(_blur(level, 4)) for level in levels]
    responses = []
    for number, level in enumerate(levels):
        response = _harris_response(level)
        for other in laplacians[max(0, number - 1) : number] + laplacians[number + 1 : number + 2]:
            response *= laplacians[number] >= F.interpolate(other, level.shape[2:], mode="bilinear")
        responses.append(response.flatten(1))
    joined = torch.cat(responses, 1)
    strengths, chosen = joined.topk(min(count, joined.shape[1]))

    heights, widths = torch.tensor([level.shape[2:] for level in levels], device=device).T
    ends, padded_areas = (heights * widths).cumsum(0), (heights + _SIDE) * (widths + _SIDE)
    at = torch.bucketize(chosen, ends, right=True)
    position = chosen - (ends - heights * widths)[at]
    y, x = position // widths[at], position % widths[at]
    # Flatten and concatenate the levels, so that one gather extracts every patch.
    padded = torch.cat([F.pad(level, (_SIDE // 2,) * 4, "replicate").flatten(1) for level in levels], 1)
    firsts = padded.shape[1] * torch.arange(len(images), device=device)[:, None]
    strides, found = widths[at] + _SIDE, strengths > _MIN_RESPONSE
    starts = firsts + (padded_areas.cumsum(0) - padded_areas)[at] + y * strides + x
    rows = starts[found][:, None] + strides[found][:, None] * torch.arange(_SIDE, device=device)
    patches = padded.flatten().unfold(0, _SIDE, 1).index_select(0, rows.flatten()).view(-1, 1, _SIDE, _SIDE)
    vectors = images.new_zeros(*chosen.shape, SIFT_WIDTH)
    if len(patches):
        vectors[found] = sift(patches, _CELL).flatten(1)
    places = torch.stack([(x + 0.5) / widths[at], (y + 0.5) / heights[at], _SIDE * height / heights[at]], 2)
    return Descriptors(vectors, places, found)


def _blur(images: Tensor, passes: int) -> Tensor:
    """A binomial filter, which approximates a Gaussian of variance `passes` / 4."""
    images = F.pad(images, (passes // 2,) * 4, "replicate")
    for _ in range(passes):
        images = images[..., 1:, :] + images[..., :-1, :]
        images = images[..., 1:] + images[..., :-1]
    return images.div_(4**passes)


def _laplacian(images: Tensor) -> Tensor:
    p = F.pad(images, (1, 1, 1, 1), "replicate")
    around = p[..., 1:-1, 2:] + p[..., 1:-1, :-2] + p[..., 2:, 1:-1] + p[..., :-2, 1:-1]
    return around.sub_(images, alpha=4).abs_()


def _harris_response(images: Tensor) -> Tensor:
    """The Harris response after 3 × 3 non-maximum suppression."""
    p = F.pad(images, (1, 1, 1, 1), "replicate")
    dx, dy = p[..., 1:-1, 2:] - p[..., 1:-1, :-2], p[..., 2:, 1:-1] - p[..., :-2, 1:-1]
    xx, yy, xy = _blur(torch.cat([dx * dx, dy * dy, dx * dy], 1), 6).div_(4).chunk(3, 1)
    response = xx * yy - xy * xy - 0.04 * (xx + yy).square_()
    best = F.pad(response, (1, 1, 1, 1))
    best = best[..., 2:, :].maximum(best[..., 1:-1, :]).maximum(best[..., :-2, :])
    best = best[..., 2:].maximum(best[..., 1:-1]).maximum(best[..., :-2])
    inner = slice(_MARGIN, -_MARGIN)
    return F.pad(response.mul_(response == best)[..., inner, inner], (_MARGIN,) * 4)
