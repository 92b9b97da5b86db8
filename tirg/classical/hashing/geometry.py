"""Checks a candidate pair: do its features agree on one scale and shift, and do the pixels there agree?"""

from typing import NamedTuple

import numpy as np
from PIL import Image

from tirg.classical.hashing.words import Points
from tirg.types import Array

THUMBNAIL = 64
_FARTHEST = 28  # Bits of 128.
_MOST_MATCHES, _FEWEST = 120, 4
_COMPARED = 32


class Overlap(NamedTuple):
    matches: int
    """Features that agree."""
    likeness: float
    """Of the pixels around them, from -1 to 1."""
    boxes: Array
    """(2, 4): around those features in each image, as shares of its sides."""


def overlap(a: Points, b: Points, thumbnails: tuple[Array, Array]) -> Overlap | None:
    distances = np.bitwise_count(a.signatures[:, None, 0] ^ b.signatures[:, 0])
    distances += np.bitwise_count(a.signatures[:, None, 1] ^ b.signatures[:, 1])
    nearest, closest = distances.argmin(1), distances.min(1)
    (mutual,) = np.nonzero((closest <= _FARTHEST) & (closest == distances.min(0)[nearest]))
    mutual = mutual[np.argsort(closest[mutual], kind="stable")[:_MOST_MATCHES]]
    if len(mutual) < _FEWEST:
        return None
    here, there = (
        places[:, 0] + 1j * places[:, 1] for places in (a.places[mutual], b.places[nearest[mutual]])
    )
    sides = b.places[nearest[mutual], 2]
    scales = sides / a.places[mutual, 2]
    # Each match proposes a scale and a shift. Its scale is rough, so distant matches get more slack.
    errors = np.abs(there - there[:, None] - scales[:, None] * (here - here[:, None]))
    agree = (errors < 0.2 * sides + 0.2 * np.abs(there - there[:, None])) & (
        np.abs(np.log(scales / scales[:, None])) < 0.4
    )
    inliers = agree[agree.sum(1).argmax()]
    for slack in (0.4, 0.2, 0.15):
        if inliers.sum() < _FEWEST:
            return None
        centred = here[inliers] - here[inliers].mean()
        turn = np.vdot(centred, there[inliers]) / max(np.vdot(centred, centred).real, 1e-9)
        shift = (there - turn * here)[inliers].mean()
        inliers = (np.abs(there - turn * here - shift) < slack * sides) & (
            np.abs(scales - abs(turn)) < 0.4 * abs(turn)
        )
    if inliers.sum() < _FEWEST:
        return None
    reach = a.places[mutual[inliers], 2] / 4 * (1 + 1j)
    low, high = here[inliers] - reach, here[inliers] + reach
    corners = np.array([low.real.min() + 1j * low.imag.min(), high.real.max() + 1j * high.imag.max()])
    mapped = turn * corners + shift
    boxes = np.array([_shares(corners, a.aspect), _shares(mapped, b.aspect)])
    inside = boxes.clip(0, 1)
    if (inside[:, 2:] <= inside[:, :2]).any():
        return None
    return Overlap(int(inliers.sum()), _likeness(thumbnails, boxes), inside)


def _shares(corners: Array, aspect: float) -> Array:
    return np.stack([corners.real / aspect, corners.imag], 1).ravel()


def _likeness(thumbnails: tuple[Array, Array], boxes: Array) -> float:
    """The correlation of the two regions' colours, which a change of brightness or contrast leaves high."""
    sizes = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    cut = (boxes.clip(0, 1) - boxes) / sizes  # What lies outside one image is left out of both.
    boxes = (boxes + np.r_[cut[:, :2].max(0), cut[:, 2:].min(0)] * sizes).clip(0, 1) * THUMBNAIL
    if (boxes[:, 2:] <= boxes[:, :2]).any():
        return 0.0
    side = int(np.clip((boxes[:, 2:] - boxes[:, :2]).min() / 1.5, 4, _COMPARED))
    regions = [
        np.asarray(
            Image.fromarray(pixels).resize((side, side), Image.Resampling.BILINEAR, tuple(box)), np.float32
        )
        for pixels, box in zip(thumbnails, boxes, strict=True)
    ]
    x, y = (_contrasts(region) for region in regions)
    return float(x @ y / max(np.sqrt((x @ x) * (y @ y)), 1e-6))


def _contrasts(region: Array) -> Array:
    """Steps in brightness, and the hue: one shop's products may differ in little else."""
    light = region.mean(2)
    edges = np.r_[np.diff(light, axis=0).ravel(), np.diff(light, axis=1).ravel()]
    return np.r_[edges / np.sqrt(np.abs(edges) + 4), 0.1 * (region - light[..., None]).ravel()]
