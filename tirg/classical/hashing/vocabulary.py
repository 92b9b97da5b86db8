"""The visual vocabulary. A local feature has a visual word, a binary signature and a position."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tirg.classical.corners import harris_laplace
from tirg.classical.descriptors import Descriptors, grey
from tirg.types import Array

BITS = 128
_SCALE_STEP = 2 ** (1 / 3)
_MAX_ZOOM = 2.5
_CACHED_PIXELS = 2**18


class LocalFeatures(NamedTuple):
    """One image's features."""

    words: Array
    signatures: Array
    """uint64 (features, 2). Their Hamming distance approximates the angle between descriptors."""
    places: Array
    """(features, 3): x, y and the patch's side, all as fractions of the image's height."""
    aspect: float
    """Width over height."""


def describe(pixels: Tensor, side: int, count: int) -> Descriptors:
    """SIFT at corners, after resizing to about side² pixels so that a scaled copy has the same corners."""
    height, width = pixels.shape[1:3]
    zoom = min(side / (height * width) ** 0.5, _MAX_ZOOM)
    size = max(24, round(height * zoom)), max(24, round(width * zoom))
    images = F.interpolate(grey(pixels), size, mode="bicubic", antialias=zoom < 1)
    # Enlarged, the batch may no longer fit in the processor's cache.
    parts = images.split(max(1, _CACHED_PIXELS // (size[0] * size[1])))
    described = (harris_laplace(part, count, _SCALE_STEP) for part in parts)
    vectors, places, found = map(torch.cat, zip(*described, strict=True))
    return Descriptors(vectors, places * torch.tensor([width / height, 1, 1 / size[0]]), found)


class VisualVocabulary(NamedTuple):
    centres: Tensor
    planes: Tensor
    """(128, bits): a random rotation."""
    medians: Tensor

    @classmethod
    def fit(cls, sample: Tensor, words: int, seed: int) -> VisualVocabulary:
        from sklearn.cluster import MiniBatchKMeans

        sample = sample if len(sample) else torch.zeros(1, BITS)  # Blank images have no features.
        clusters = min(words, len(sample))
        kmeans = MiniBatchKMeans(clusters, init="random", n_init=1, max_iter=5, random_state=seed)
        centres = torch.tensor(kmeans.fit(sample.numpy()).cluster_centers_)
        planes, _ = torch.linalg.qr(torch.randn(BITS, BITS, generator=torch.Generator().manual_seed(seed)))
        return cls(centres, planes, (sample @ planes).median(0).values)

    def points(self, described: Descriptors, aspect: float) -> list[LocalFeatures]:
        vectors, places, found = described
        vectors, ends = vectors[found], found.sum(1).cumsum(0)[:-1].tolist()
        words = F.linear(vectors, -2 * self.centres, self.centres.square().sum(1)).numpy().argmin(1)
        bits = np.packbits((vectors @ self.planes > self.medians).numpy(), 1).view("<u8")
        images = zip(*(np.split(part, ends) for part in (words, bits, places[found].numpy())), strict=True)
        return [LocalFeatures(w, b, p, aspect) for w, b, p in images]
