"""SCPMK-MIL, and the methods that it is compared with. Each is fitted on some bags of a collection."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.random import Generator
from scipy.cluster.vq import kmeans2
from scipy.linalg import eigh

from tirg.classical.arrays import squared_distances
from tirg.classical.kernel_svm import dual_svm
from tirg.classical.mil.bags import Bags
from tirg.classical.mil.pyramid import Grids, Pyramids, gram
from tirg.classical.options import MilOptions
from tirg.core.metrics import auc
from tirg.types import Array

_CLUSTERED = 400  # Instances. The eigenvectors' cost grows with their cube.
_MAX_ROUNDS = 15


@dataclass(frozen=True)
class Collection:
    """Bags with standardised features."""

    bags: Bags
    grids: Grids

    @cached_property
    def pyramids(self) -> Pyramids:
        return Pyramids(self.bags, self.grids)


class Method(ABC):
    def __init__(
        self, collection: Collection, train: Array, signs: Array, settings: MilOptions, rng: Generator
    ) -> None:
        self._collection, self._train, self._signs = collection, train, signs
        self._settings, self._rng, self._bags = settings, rng, collection.bags.take(train)
        self._gammas = [gamma / self._bags.instances.shape[1] for gamma in settings.gamma]
        self._fit()

    @abstractmethod
    def _fit(self) -> None: ...

    @abstractmethod
    def decide(self, numbers: Array) -> Array:
        """The decision value of each of these bags. It is above 0 for a positive one."""

    def _choose[T](self, grid: Iterable[T], decide: Callable[[Array, T], Array]) -> T:
        """The best by 2-fold cross-validation. `decide` fits the nonzero signs, and scores every bag."""
        signs, choices = self._signs, list(grid)
        if len(choices) == 1 or min((signs > 0).sum(), (signs < 0).sum()) < 2:
            return choices[0]
        fold = np.lexsort((self._rng.random(len(signs)), signs)).argsort() % 2 == 0

        def quality(choice: T) -> float:
            scores = np.where(fold, decide(signs * ~fold, choice), decide(signs * fold, choice))
            return auc(scores, signs > 0) + auc(scores > 0, signs > 0)  # The order, and the threshold.

        return max(choices, key=quality)


class Scpmk(Method):
    """An RBF kernel on each bag's representative, and the pyramid match kernel on the rest of the bag."""

    def _fit(self) -> None:
        self.centre = self._concept()
        chosen = representatives(self._bags, self.centre[None])[:, 0]
        self.representatives = self._bags.instances[chosen]
        rows = self._collection.pyramids.rows(self._train, self._collection.bags.rows(self._train)[chosen])
        matches, distances = gram(rows), squared_distances(*[self.representatives] * 2)

        def fit(signs: Array, choice: tuple[float, float, float]) -> tuple[Array, float, Array]:
            gamma, alpha, cost = choice
            kernel = alpha * np.exp(-gamma * distances) + (1 - alpha) * matches
            coefficients, bias = dual_svm(kernel, signs, cost, balanced=True)
            return coefficients, bias, kernel @ coefficients + bias

        grid = product(self._gammas, self._settings.alpha, self._settings.c)
        self.gamma, alpha, cost = self._choose(grid, lambda signs, choice: fit(signs, choice)[2])
        coefficients, self.bias, _ = fit(self._signs, (self.gamma, alpha, cost))
        self.coefficients, self.slot_weights = alpha * coefficients, (1 - alpha) * coefficients @ rows

    def decide(self, numbers: Array) -> Array:
        bags = self._collection.bags.take(numbers)
        chosen = representatives(bags, self.centre[None])[:, 0]
        rows = self._collection.pyramids.rows(numbers, self._collection.bags.rows(numbers)[chosen])
        near = rbf_expansion(bags.instances[chosen], self.representatives, self.gamma, self.coefficients)
        return np.asarray(near + rows @ self.slot_weights + self.bias)

    def _concept(self) -> Array:
        """The centre of one of the clusters that the positive bags' instances fall into."""
        pooled = self._rng.permutation(self._bags.instances[self._signs[self._bags.owners] > 0])[:_CLUSTERED]
        clusters = spectral_clusters(pooled, self._settings.clusters, self._rng)
        by_size = np.argsort(-np.bincount(clusters), kind="stable")[: len(set(clusters))]
        centres = np.array([pooled[clusters == cluster].mean(0) for cluster in by_size])
        if self._settings.concept == "largest":
            return centres[0]
        nearness = self._bags.maxima(-squared_distances(self._bags.instances, centres))
        return centres[np.argmax([auc(column, self._signs > 0) for column in nearness.T])]


def rbf_expansion(points: Array, support: Array, gamma: float, coefficients: Array) -> Array:
    """The part of SCPMK's decision value that comes from the bags' representatives."""
    return np.asarray(np.exp(-gamma * squared_distances(points, support)) @ coefficients)


def representatives(bags: Bags, centres: Array) -> Array:
    """(bags, centres): the row of the bag's instance that is nearest to the centre."""
    return bags.best(-squared_distances(bags.instances, centres))


def spectral_clusters(points: Array, count: int, rng: Generator) -> Array:
    """Ng, Jordan and Weiss 2002. scikit-learn's form does not normalise the rows."""
    count, distances = min(count, len(points)), squared_distances(points, points)
    affinity = np.exp(-distances / max(np.median(distances), 1e-6)) - np.eye(len(points), dtype=np.float32)
    scale = affinity.sum(1).clip(1e-12) ** -0.5
    largest = len(points) - count, len(points) - 1
    _, vectors = eigh(affinity * scale * scale[:, None], subset_by_index=largest)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    with warnings.catch_warnings(action="ignore"):  # A cluster may end up empty.
        return np.asarray(kmeans2(vectors, count, minit="++", seed=rng)[1])


class _OnInstances(Method):
    """The methods that see bags through an RBF kernel between instances."""

    def _fit(self) -> None:
        distances = squared_distances(*[self._bags.instances] * 2)
        kernels = {gamma: np.exp(-gamma * distances, dtype=np.float64) for gamma in self._gammas}

        def decide(signs: Array, choice: tuple[float, float]) -> Array:
            kernel = kernels[choice[0]]
            return self._score(self._bags, kernel, *self._learn(kernel, signs, choice[1]))

        self._gamma, cost = self._choose(product(self._gammas, self._settings.c), decide)
        self._weights, self._bias = self._learn(kernels[self._gamma], self._signs, cost)

    def decide(self, numbers: Array) -> Array:
        bags, used = self._collection.bags.take(numbers), self._weights != 0
        kernel = np.exp(-self._gamma * squared_distances(bags.instances, self._bags.instances[used]))
        return self._score(bags, kernel, self._weights[used], self._bias)

    @abstractmethod
    def _learn(self, kernel: Array, signs: Array, cost: float) -> tuple[Array, float]:
        """A weight for each training instance, and the bias."""

    def _score(self, bags: Bags, kernel: Array, weights: Array, bias: float) -> Array:
        return bags.maxima(kernel @ weights) + bias


class InstanceSvm(_OnInstances):
    """mi-SVM (Andrews et al. 2002): relabel the positive bags' instances until the SVM agrees."""

    def _learn(self, kernel: Array, signs: Array, cost: float) -> tuple[Array, float]:
        labels = inherited = signs[self._bags.owners]
        for _ in range(_MAX_ROUNDS):
            weights, bias = dual_svm(kernel, labels, cost)
            decisions = kernel @ weights + bias
            decisions[self._bags.best(decisions)] = 1  # A positive bag keeps one positive instance.
            before, labels = labels, np.where((inherited > 0) & (decisions < 0), -1, inherited)
            if (labels == before).all():
                break
        return weights, bias


class WitnessSvm(_OnInstances):
    """MI-SVM (the same paper): a positive bag counts through one witness, which starts as the whole bag."""

    def _learn(self, kernel: Array, signs: Array, cost: float) -> tuple[Array, float]:
        labels = inherited = signs[self._bags.owners]
        for _ in range(_MAX_ROUNDS):
            weights, bias = dual_svm(kernel, labels, cost, balanced=True)
            before, labels = labels, np.minimum(inherited, 0)
            labels[self._bags.best(kernel @ weights)[signs > 0]] = 1
            if (labels == before).all():
                break
        return weights, bias


class Miles(_OnInstances):
    """Chen, Bi and Wang 2006: a bag is its similarity to each training instance, under a 1-norm SVM."""

    def _learn(self, kernel: Array, signs: Array, cost: float) -> tuple[Array, float]:
        from sklearn.svm import LinearSVC

        used, weights = signs[self._bags.owners] != 0, np.zeros(len(kernel))
        svc = LinearSVC(penalty="l1", C=cost, tol=1e-2, class_weight="balanced", random_state=0)
        with warnings.catch_warnings(action="ignore"):  # It need not converge to the last digit.
            svc.fit(self._bags.maxima(kernel)[signs != 0][:, used], signs[signs != 0])
        weights[used] = svc.coef_[0]
        return weights, float(svc.intercept_[0])

    def _score(self, bags: Bags, kernel: Array, weights: Array, bias: float) -> Array:
        return bags.maxima(kernel) @ weights + bias


METHODS: dict[str, type[Method]] = {
    "scpmk": Scpmk,
    "mi-SVM": InstanceSvm,
    "MI-SVM": WitnessSvm,
    "miles": Miles,
}
