"""Fisher vectors (Perronnin and Dance 2007), normalised as in Perronnin, Sánchez and Mensink 2010."""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tirg.classical.descriptors import Described

_BANDS = 3
_NEGLIGIBLE = 1e-6  # Smaller posteriors end as denormal numbers, which slow a matrix product tenfold.
_PLACE_SCALE = 8.0  # Makes a position weigh about as much as a leading component when k-means starts EM.


class Mixture(NamedTuple):
    """Gaussians with diagonal covariances."""

    weights: Tensor
    means: Tensor
    deviations: Tensor

    def statistics(self, points: Tensor, counted: Tensor) -> Tensor:
        """Each Gaussian's posterior-weighted sums of 1, x and x²: (images, Gaussians, 1 + 2 dimensions)."""
        precisions = self.deviations**-2
        constant = self.weights.log() - (self.deviations.log() + self.means**2 * precisions / 2).sum(1)
        powers = torch.cat([torch.ones_like(points[..., :1]), points, points.square()], 2)
        logits = powers @ torch.cat([constant[:, None], self.means * precisions, -precisions / 2], 1).T
        return torch.threshold_(logits.softmax(2), _NEGLIGIBLE, 0).mT @ powers.mul_(counted[..., None])

    def gradients(self, statistics: Tensor) -> Tensor:
        """The mean log-likelihood's gradient for K − 1 weights, the means and the deviations.

        Each is divided by the root of its Fisher information.
        """
        weights, means, deviations = self
        statistics = statistics / statistics[..., :1].sum(1, keepdim=True).clamp_min(1)
        zeroth, first, second = statistics.split([1, means.shape[1], means.shape[1]], 2)
        shares = zeroth[..., 0] / weights
        of_weights = (shares[:, 1:] - shares[:, :1]) / (1 / weights[1:] + 1 / weights[0]).sqrt()
        centred = first - means * zeroth
        of_means = centred / (deviations * weights[:, None].sqrt())
        spread = (second - means * (first + centred)) / deviations**2
        of_deviations = (spread - zeroth) / (2 * weights[:, None]).sqrt()
        return torch.cat([of_weights, of_means.flatten(1), of_deviations.flatten(1)], 1)


class Codebook(NamedTuple):
    """Standardisation and PCA as one affine map, and a mixture over what that gives."""

    projection: Tensor
    """(descriptor + 2, components). The last two rows carry the position, or are zero."""
    offset: Tensor
    weights: Tensor
    means: Tensor
    deviations: Tensor

    def encode(self, described: Described, pyramid: bool) -> Tensor:
        """A unit vector for each image. In a pyramid, three horizontal bands make up half of it."""
        mixture = Mixture(self.weights, self.means, self.deviations)
        points = F.linear(described.vectors, self.projection[:-2].T, self.offset)
        points += described.places[..., :2] @ self.projection[-2:]
        if pyramid:
            bands = (described.places[..., 1] * _BANDS).long()
            insides = [described.found & (bands == band) for band in range(_BANDS)]
            parts = [mixture.statistics(points[:, i.any(0)], i[:, i.any(0)]) for i in insides]
            parts.insert(0, torch.stack(parts).sum(0))
        else:
            parts = [mixture.statistics(points, described.found)]
        gradients = torch.stack([mixture.gradients(part) for part in parts], 1)
        rooted = gradients.abs().sqrt_().copysign_(gradients)
        shares = [1 / 2] + [1 / 2 / _BANDS] * _BANDS if pyramid else [1]
        return (F.normalize(rooted, dim=2) * rooted.new_tensor(shares)[:, None].sqrt()).flatten(1)


def fit_codebook(sample: Tensor, components: int, gaussians: int, positions: bool, seed: int) -> Codebook:
    """Each row of the sample is a descriptor, followed by its x and y."""
    from sklearn.decomposition import PCA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    vectors = sample[:, :-2]
    scale = vectors.std(0).clamp_min(1e-3)
    pca = PCA(min(components, *vectors.shape), random_state=seed).fit((vectors / scale).numpy())
    projection = torch.block_diag(
        torch.tensor(pca.components_).T / scale[:, None], _PLACE_SCALE * torch.eye(2)
    )
    projection = projection if positions else projection[:, :-2]
    offset = -sample.mean(0) @ projection
    # The floor on variances keeps a plain background, whose descriptors are all equal, from a spike.
    em = GaussianMixture(
        min(gaussians, len(sample)), covariance_type="diag", reg_covar=0.01, max_iter=20, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Later steps gain nothing.
        em.fit((sample @ projection + offset).numpy())
    weights, means, variances = (torch.tensor(a).float() for a in (em.weights_, em.means_, em.covariances_))
    return Codebook(projection, offset, weights.clamp_min(1e-4), means, variances.sqrt())
