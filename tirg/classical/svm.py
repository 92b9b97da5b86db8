"""One-vs-rest SVMs for all concepts at once, with Platt scaling.

Labels are (examples, concepts): 1, -1, or 0 for an example that the concept's SVM ignores.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tirg.classical.kernel_svm import dual_svm

_MAX_STEPS, _TOLERANCE = 40, 1e-3
_PRECONDITIONER_RANK = 128  # The directions of largest curvature would otherwise limit the step size.
_BLOCK_ROWS = 512
_MAX_SPARSE = 0.12  # The share of nonzeros at which a dense product is as fast.


class Linear(NamedTuple):
    """Decision values as a function of features, or of a kernel's rows."""

    weights: Tensor
    bias: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weights)


Solver = Callable[[Tensor, float], Linear]
"""Fits the SVMs, given labels and C."""


def kernel_solver(kernel: Tensor) -> Solver:
    def solve(labels: Tensor, cost: float) -> Linear:
        fits = [dual_svm(kernel.numpy(), column, cost) for column in labels.T.numpy()]
        coefficients, biases = (torch.tensor(np.array(part)).float() for part in zip(*fits, strict=True))
        return Linear(coefficients.T, biases)

    return solve


class LinearSolver:
    """Solves liblinear's problem (squared hinge, regularised bias) by warm-started conjugate gradients.

    All concepts share two matrix products per step. LinearSVC passes over the data for each concept, and
    takes 9 times as long for 40 concepts (benchmarks/libraries.py).
    """

    def __init__(self, features: Tensor) -> None:
        self._features = features
        self._weights: Tensor | None = None
        rows = F.pad(features[:: 1 + len(features) // 2000], (0, 1), value=1)
        _, singular, self._directions = torch.svd_lowrank(rows, min(_PRECONDITIONER_RANK, *rows.shape))
        self._curvatures = singular[:, None] ** 2 * len(features) / len(rows)

    def __call__(self, labels: Tensor, cost: float) -> Linear:
        x, w = self._features, self._weights
        w = x.new_zeros(x.shape[1] + 1, labels.shape[1]) if w is None else w.clone()
        decisions, direction = Linear(w[:-1], w[-1])(x), torch.zeros_like(w)
        last_gradient, last_slope = torch.zeros_like(w), torch.ones_like(w[0])
        for _ in range(_MAX_STEPS):
            errors = labels * (1 - labels * decisions).relu()
            gradient = w - 2 * cost * torch.cat([_weighted_sums(errors.T, x).T, errors.sum(0, keepdim=True)])
            if (gradient.norm(dim=0) <= _TOLERANCE * w.norm(dim=0)).all():
                break
            preconditioned = self._precondition(gradient, 2 * cost * (errors != 0).float().mean(0))
            momentum = ((gradient - last_gradient) * preconditioned).sum(0).relu() / last_slope
            last_gradient, last_slope = gradient, (gradient * preconditioned).sum(0).clamp_min(1e-20)
            direction = momentum * direction - preconditioned
            moves, step = Linear(direction[:-1], direction[-1])(x), torch.zeros_like(last_slope)
            along, length = (w * direction).sum(0), direction.square().sum(0).clamp_min(1e-20)
            for _ in range(4):  # A Newton line search. The loss is piecewise quadratic along the line.
                errors = labels * (1 - labels * (decisions + step * moves)).relu_()
                slope = along + step * length - 2 * cost * (errors * moves).sum(0)
                step -= slope / (length + 2 * cost * (moves.square() * (errors != 0)).sum(0))
            w += step * direction
            decisions += step * moves
        self._weights = w
        return Linear(w[:-1], w[-1])

    def _precondition(self, gradient: Tensor, loss_weight: Tensor) -> Tensor:
        factors = (1 + loss_weight * self._curvatures[-1]) / (1 + loss_weight * self._curvatures)
        return gradient - self._directions @ ((1 - factors) * (self._directions.T @ gradient))


def _weighted_sums(weights: Tensor, rows: Tensor) -> Tensor:
    """`weights @ rows`. After a few steps only the support vectors have weight, and they are few."""
    if not rows.is_cpu or weights.count_nonzero() > _MAX_SPARSE * weights.numel():
        return weights @ rows
    sums = rows.new_zeros(len(weights), rows.shape[1])
    for part, block in zip(weights.split(_BLOCK_ROWS, 1), rows.split(_BLOCK_ROWS), strict=True):
        bags, used = part.nonzero(as_tuple=True)
        starts = torch.searchsorted(bags.contiguous(), torch.arange(len(weights)))
        sums += F.embedding_bag(used, block, starts, mode="sum", per_sample_weights=part[bags, used])
    return sums


def platt(decisions: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, float]:
    """Platt scaling: each concept's slope and offset from decision values to logits, and the log loss.

    They are shrunk toward a fit to all concepts together, since a rare concept may have no example.
    """
    inputs = torch.stack([decisions.T, torch.ones_like(decisions.T)], 2).double()
    targets, mask = (labels.T > 0).double(), (labels.T != 0).double()

    def fit(x: Tensor, y: Tensor, weight: Tensor, prior: Tensor) -> Tensor:
        line, damping = prior.expand(len(x), 2).clone(), torch.eye(2)
        for _ in range(30):
            p = (x @ line[..., None])[..., 0].sigmoid()
            gradient = (((p - y) * weight)[:, None] @ x)[:, 0] + line - prior
            step = torch.linalg.solve((x * (weight * p * (1 - p))[..., None]).mT @ x + damping, gradient)
            line -= step / step.norm(dim=1, keepdim=True).clamp_min(1)
        return line

    prior = inputs.new_tensor([2, 0])
    pooled = fit(inputs.view(1, -1, 2), targets.reshape(1, -1), mask.reshape(1, -1), prior)
    slope, offset = fit(inputs, targets, mask, pooled).float().T
    slope = slope.clamp_min(0.1)  # Calibration must not reverse a ranking.
    logits = decisions * slope + offset
    loss = F.binary_cross_entropy_with_logits(logits, targets.T.float(), mask.T.float())
    return slope, offset, float(loss)


def fit_calibrated(
    solve: Solver, inputs: Tensor, labels: Tensor, held: Tensor, costs: Sequence[float]
) -> tuple[Linear, float]:
    """Calibrated SVMs and their C. Held-out rows choose C and calibrate, and the final fit uses all."""
    trials = []
    for cost in sorted(costs):
        decisions = solve(labels * ~held[:, None], cost)(inputs)
        trials.append((*platt(decisions[held].cpu(), labels[held].cpu()), cost))
    slope, offset, _, cost = min(trials, key=lambda trial: trial[2])
    weights, bias = (part.cpu() for part in solve(labels, cost))
    return Linear(weights * slope, bias * slope + offset), cost


def unit_rbf(a: Tensor, b: Tensor) -> Tensor:
    """exp(−‖a − b‖² / 2) between unit vectors. `b` may be stored in half precision."""
    products = [block.float() @ a.T for block in b.split(_BLOCK_ROWS)]
    return torch.cat(products).T.sub_(1).exp_()


def unit_rbf_gram(vectors: Tensor) -> Tensor:
    """`unit_rbf` of the vectors with themselves, at half the cost."""
    gram = torch.empty(len(vectors), len(vectors), device=vectors.device)
    for start in range(0, len(vectors), _BLOCK_ROWS):
        block = unit_rbf(vectors[start : start + _BLOCK_ROWS].float(), vectors[start:])
        gram[start : start + _BLOCK_ROWS, start:], gram[start:, start : start + _BLOCK_ROWS] = block, block.T
    return gram
