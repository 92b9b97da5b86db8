"""Fisher vectors (Perronnin and Dance 2007), normalised as in Perronnin, Sánchez and Mensink 2010."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tirg.classical.descriptors import Descriptors

_BANDS = 3
_MIN_POSTERIOR = 1e-4  # As a fraction of a point's largest, which leaves only a few Gaussians.
_XY_SCALE = 8.0  # Weights x and y about like a leading component in the k-means that initialises EM.


class Mixture(NamedTuple):
    """A Gaussian mixture with diagonal covariances."""

    weights: Tensor
    means: Tensor
    deviations: Tensor

    def statistics(self, points: Tensor, mask: Tensor) -> Tensor:
        """Each Gaussian's posterior-weighted sums of 1, x and x²: (images, Gaussians, 1 + 2 dimensions)."""
        precisions = self.deviations**-2
        constant = self.weights.log() - (self.deviations.log() + self.means**2 * precisions / 2).sum(1)
        powers = torch.cat([torch.ones_like(points[..., :1]), points, points.square()], 2)
        logits = powers @ torch.cat([constant[:, None], self.means * precisions, -precisions / 2], 1).T
        images, count, gaussians = logits.shape
        largest = logits.amax(2).masked_fill_(~mask, torch.inf).flatten()
        kept = _above(logits.flatten(0, 1), largest[:, None] + math.log(_MIN_POSTERIOR))
        rows, columns = kept // gaussians, kept % gaussians
        likelihoods = logits.flatten().index_select(0, kept).sub_(largest.index_select(0, rows)).exp_()
        totals = likelihoods.new_zeros(images * count).index_add_(0, rows, likelihoods)
        # The sums are sparse: each Gaussian of each image is a bag of the few points that it explains.
        bags, order = (rows // max(1, count) * gaussians + columns).int().sort(stable=True)
        starts = torch.searchsorted(bags, torch.arange(images * gaussians, device=bags.device))
        posteriors = (likelihoods / totals.index_select(0, rows)).index_select(0, order)
        rows = rows.index_select(0, order)
        sums = F.embedding_bag(rows, powers.flatten(0, 1), starts, mode="sum", per_sample_weights=posteriors)
        return sums.unflatten(0, (images, gaussians))

    def gradients(self, statistics: Tensor) -> Tensor:
        """The Fisher-normalised gradient of the mean log-likelihood: K − 1 weights, means, deviations."""
        weights, means, deviations = self
        statistics = statistics / statistics[..., :1].sum(1, keepdim=True).clamp_min(1)
        zeroth, first, second = statistics.split([1, means.shape[1], means.shape[1]], 2)
        ratios = zeroth[..., 0] / weights
        d_weights = (ratios[:, 1:] - ratios[:, :1]) / (1 / weights[1:] + 1 / weights[0]).sqrt()
        centred = first - means * zeroth
        d_means = centred / (deviations * weights[:, None].sqrt())
        spread = (second - means * (first + centred)) / deviations**2
        d_deviations = (spread - zeroth) / (2 * weights[:, None]).sqrt()
        return torch.cat([d_weights, d_means.flatten(1), d_deviations.flatten(1)], 1)


def _above(values: Tensor, limits: Tensor) -> Tensor:
    """The flat positions of the values above their limits. NumPy finds them twice as fast as torch."""
    if values.is_cpu:
        return torch.from_numpy(np.flatnonzero(values.numpy() > limits.numpy()))
    return (values > limits).flatten().nonzero()[:, 0]


class Codebook(NamedTuple):
    """Standardisation and PCA as one affine map, and a Gaussian mixture over its outputs."""

    projection: Tensor
    """(descriptor + 2, components). The last two rows carry the position, or are zero."""
    offset: Tensor
    weights: Tensor
    means: Tensor
    deviations: Tensor

    def encode(self, described: Descriptors, pyramid: bool) -> Tensor:
        """A unit vector for each image. With `pyramid`, three horizontal bands get half of its energy."""
        mixture = Mixture(self.weights, self.means, self.deviations)
        points = F.linear(described.vectors, self.projection[:-2].T, self.offset)
        points += described.places[..., :2] @ self.projection[-2:]
        if pyramid:
            bands = (described.places[..., 1] * _BANDS).long()
            masks = [described.found & (bands == band) for band in range(_BANDS)]
            parts = [mixture.statistics(points[:, i.any(0)], i[:, i.any(0)]) for i in masks]
            parts.insert(0, torch.stack(parts).sum(0))
        else:
            parts = [mixture.statistics(points, described.found)]
        gradients = torch.stack([mixture.gradients(part) for part in parts], 1)
        signed_sqrt = gradients.abs().sqrt_().copysign_(gradients)
        fractions = [1 / 2] + [1 / 2 / _BANDS] * _BANDS if pyramid else [1]
        return (F.normalize(signed_sqrt, dim=2) * points.new_tensor(fractions)[:, None].sqrt()).flatten(1)


def fit_codebook(sample: Tensor, components: int, gaussians: int, positions: bool, seed: int) -> Codebook:
    """Each row of the sample is a descriptor, followed by its x and y."""
    from sklearn.decomposition import PCA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    vectors = sample[:, :-2]
    scale = vectors.std(0).clamp_min(1e-3)
    pca = PCA(min(components, *vectors.shape), random_state=seed).fit((vectors / scale).numpy())
    axes = torch.tensor(pca.components_).T / scale[:, None]
    projection = torch.block_diag(axes, _XY_SCALE * torch.eye(2))
    projection = projection if positions else projection[:, :-2]
    offset = -sample.mean(0) @ projection
    gaussians = min(gaussians, len(sample))
    # reg_covar keeps a Gaussian from collapsing onto the identical descriptors of a plain background.
    em = GaussianMixture(gaussians, covariance_type="diag", reg_covar=0.01, max_iter=20, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # 20 iterations suffice.
        em.fit((sample @ projection + offset).numpy())
    weights, means, variances = (torch.tensor(a).float() for a in (em.weights_, em.means_, em.covariances_))
    return Codebook(projection, offset, weights.clamp_min(1e-4), means, variances.sqrt())
