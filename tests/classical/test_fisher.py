import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC
from torch.nn import functional as F

from tirg.classical import svm
from tirg.classical.descriptors import Descriptors
from tirg.classical.fisher import Mixture, fit_codebook


@pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-5), (False, 1e-3)])
def test_the_fisher_vector_is_the_scaled_gradient_of_the_log_likelihood(exact, tolerance, monkeypatch):
    if exact:
        monkeypatch.setattr("tirg.classical.fisher._MIN_POSTERIOR", 1e-30)
    torch.manual_seed(0)
    points, weights = torch.randn(40, 3).double(), torch.rand(4).double().softmax(0)
    free, means, deviations = (
        t.double().requires_grad_() for t in (weights[1:].clone(), torch.randn(4, 3), torch.rand(4, 3) + 0.5)
    )
    densities = torch.distributions.Normal(means, deviations).log_prob(points[:, None]).sum(2)
    (densities + torch.cat([1 - free.sum()[None], free]).log()).logsumexp(1).mean().backward()
    expected = [
        free.grad / (1 / free + 1 / weights[0]).sqrt(),
        means.grad * deviations / weights[:, None].sqrt(),
        deviations.grad * deviations / (2 * weights[:, None]).sqrt(),
    ]

    mixture = Mixture(weights, means.detach(), deviations.detach())
    padded = torch.cat([points, torch.full((5, 3), 9.0)])[None]
    (gradient,) = mixture.gradients(mixture.statistics(padded, (torch.arange(45) < 40)[None]))

    torch.testing.assert_close(
        gradient, torch.cat([part.flatten() for part in expected]), atol=tolerance, rtol=0
    )


def test_a_pyramid_holds_the_whole_image_and_each_band():
    torch.manual_seed(0)
    codebook = fit_codebook(torch.rand(300, 10), 4, 3, True, 0)
    described = Descriptors(torch.rand(2, 50, 8), torch.rand(2, 50, 3), torch.rand(2, 50) < 0.9)
    whole, top, _, _ = codebook.encode(described, True).view(2, 4, -1).transpose(0, 1)
    torch.testing.assert_close(whole * 2**0.5, codebook.encode(described, False), atol=1e-3, rtol=0)
    upper = described._replace(found=described.found & (described.places[..., 1] < 1 / 3))
    torch.testing.assert_close(top * 6**0.5, codebook.encode(upper, False), atol=1e-3, rtol=0)
    assert whole.shape[1] == 2 + 2 * 3 * 6


@pytest.fixture
def problem():
    torch.manual_seed(0)
    features = F.normalize(torch.randn(700, 200) + 0.5)
    labels = (features[:, :3] + 0.03 * torch.randn(700, 3) > torch.tensor([0.03, 0.1, 0.15])) * 2.0 - 1
    return features, labels * (torch.rand(700, 3) < 0.9)


@pytest.mark.parametrize("max_sparse", [0, 1])
def test_the_linear_svms_match_liblinear(problem, max_sparse, monkeypatch):
    monkeypatch.setattr(svm, "_MAX_SPARSE", max_sparse)
    features, labels = problem
    ours = svm.LinearSolver(features)(labels, 4.0)(features)
    for decisions, signs in zip(ours.T, labels.T.numpy(), strict=True):
        reference = LinearSVC(C=4, tol=1e-6).fit(features[signs != 0], signs[signs != 0])
        np.testing.assert_allclose(decisions, reference.decision_function(features), atol=0.01)


def test_the_kernel_svms_match_libsvm(problem):
    features, labels = problem
    gram = svm.unit_rbf_gram(features.half())
    np.testing.assert_allclose(gram, rbf_kernel(features, gamma=0.5), atol=1e-3)
    signs = labels[:, 1].numpy()
    reference = SVC(C=4, gamma=0.5).fit(features[signs != 0], signs[signs != 0]).decision_function(features)
    np.testing.assert_allclose(svm.kernel_solver(gram)(labels, 4.0)(gram)[:, 1], reference, atol=0.02)


def test_platt_recovers_the_logits_and_uses_the_pooled_fit_for_a_concept_without_examples():
    torch.manual_seed(0)
    decisions = torch.randn(20_000, 3)
    labels = (torch.rand(20_000, 3) < (decisions * torch.tensor([3, 3, 3]) - 1).sigmoid()) * 2.0 - 1
    labels[:, 2] = 0
    slopes, offsets, _ = svm.platt(decisions, labels)
    np.testing.assert_allclose([slopes, offsets], [[3] * 3, [-1] * 3], atol=0.15)
