import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tirg.config import load_config
from tirg.models.objectives import Embeddings

COUNTS = {"red dress": 5, "blue dress": 1, "red silk top": 2, "top": 9}


def objective(config, *overrides, counts=COUNTS):
    return load_config(config, overrides).retriever.loss.create(4, counts)


def in_batch(queries, targets, labels):
    return Embeddings(queries, targets, labels, queries[:0], labels[:0])


def slow_caption_losses(captions, batch, temperature):
    """The sources' cross-entropy, and the queries'."""
    vocabulary = sorted({word for caption in COUNTS for word in caption.split()})
    sums = [sum(captions.words[1 + vocabulary.index(word)] for word in caption.split()) for caption in COUNTS]

    def classify(vectors, labels, scale):
        losses = []
        for vector, label in zip(vectors, labels, strict=True):
            cosines = [vector @ proxy / vector.norm() / proxy.norm() for proxy in sums]
            masses = [n * (scale * cosine).exp() for n, cosine in zip(COUNTS.values(), cosines, strict=True)]
            losses.append(-(masses[label] / sum(masses)).log())
        return sum(losses) / len(losses)

    of_sources = classify(batch.sources, batch.source_labels, captions.scale**2)
    # Only the images train the scale.
    of_queries = classify(batch.queries, batch.target_labels, captions.scale.item() ** 2 / temperature)
    return of_sources, of_queries


@pytest.fixture
def batch():
    torch.manual_seed(0)
    queries, targets, sources = (
        torch.randn(n, 4, dtype=torch.float64, requires_grad=True) for n in (6, 6, 3)
    )
    return Embeddings(queries, targets, torch.tensor([1, 2, 0, 3, 3, 1]), sources, torch.tensor([0, 2, 2]))


@pytest.mark.parametrize("temperature", [1, 2.5, 0.5])
def test_the_caption_objective_and_its_gradients_match_a_plain_loop(batch, temperature):
    captions = objective("fashion200k.yaml", f"loss.query_softness={temperature}").double()
    of_sources, of_queries = slow_caption_losses(captions, batch, temperature)
    loss, expected = captions(batch), of_sources + of_queries
    inputs = batch.queries, batch.sources, captions.words, captions.scale
    torch.testing.assert_close(loss, expected)
    gradients = (torch.autograd.grad(value, inputs) for value in (loss, expected))
    torch.testing.assert_close(*gradients, rtol=1e-5, atol=1e-5)


def test_a_replay_step_has_the_queries_loss_and_leaves_the_proxies_alone(batch):
    captions = objective("fashion200k.yaml", "loss.query_softness=2").double()
    loss = captions.replay_loss(batch.queries, batch.target_labels)
    torch.testing.assert_close(loss, slow_caption_losses(captions, batch, 2)[1])
    loss.backward()
    assert batch.queries.grad.any()
    assert all(weight.grad is None for weight in captions.parameters())


def test_sampled_captions_keep_the_positives_and_estimate_the_whole():
    def captions(limit):
        torch.manual_seed(0)
        counts = {f"word{n} common": 1 + n % 3 for n in range(200)}
        return objective("fashion200k.yaml", f"loss.max_captions={limit}", counts=counts)

    positives = torch.tensor([150, 3, 150])
    every, offsets, _, _ = captions(200).candidates(positives)
    sampled, masses = captions(20), []
    for _ in range(300):
        vectors, sampled_offsets, columns, _ = sampled.candidates(positives)
        assert len(vectors.unique(dim=0)) == 20
        assert torch.equal(vectors[columns], every[positives])
        masses.append((vectors @ every[3] + sampled_offsets).exp().sum().item())
    assert np.mean(masses) == pytest.approx((every @ every[3] + offsets).exp().sum().item(), rel=0.03)


def test_only_a_refit_scores_fewer_captions():
    captions = objective("fashion200k.yaml", counts={f"word{n}": 1 for n in range(1500)})
    scored, labels, vectors = [], torch.tensor([3, 1400]), torch.randn(2, 4)
    captions.score = lambda queries, proxies: scored.append(len(proxies)) or queries @ proxies.T
    for refitting in (False, True):
        captions(Embeddings(vectors, vectors[:0], labels, vectors, labels, refitting=refitting))
    assert scored == [1500, 1024]


@pytest.mark.parametrize(
    ("config", "rivals"),
    [
        ("css.yaml", [[0, 2], [1, 2], [2, 0, 1]]),
        ("fashion200k-paper.yaml", [[0, 1, 2], [1, 0, 2], [2, 0, 1]]),
    ],
)
def test_images_with_one_label_are_negatives_in_the_published_recipe_only(config, rivals):
    torch.manual_seed(0)
    (queries, targets), images = torch.randn(2, 3, 4), objective(config)
    scores = images.scale**2 * F.normalize(queries) @ F.normalize(targets).T
    expected = torch.stack([-scores[i, columns].log_softmax(0)[0] for i, columns in enumerate(rivals)]).mean()
    torch.testing.assert_close(images(in_batch(queries, targets, torch.tensor([7, 7, 8]))), expected)


def test_the_published_triplets_let_targets_anchor_too():
    torch.manual_seed(0)
    points = 4 * F.normalize(torch.randn(8, 4))
    distance = torch.cdist(points, points).square()
    terms = [
        F.softplus(distance[i, (i + 4) % 8] - distance[i, k])
        for i in range(8)
        for k in range(8)
        if (i - k) % 4
    ]
    loss = objective("css-paper.yaml", "loss.sets=6")(in_batch(points[:4], points[4:], torch.arange(4)))
    torch.testing.assert_close(loss, torch.stack(terms).mean())


def test_several_right_answers_are_soft_targets_and_refused_captions_get_a_margin():
    captions = objective("table.yaml", "loss.query_softness=1", "loss.refusal_margin=3").double()
    queries, answers = torch.randn(2, 4).double(), torch.tensor([[1, -1, 1, 0], [0, 0, 0, 1]])
    proxies, expected = captions.candidates(torch.tensor([0])).proxies, 0
    for query, row in zip(F.normalize(queries), answers.tolist(), strict=True):
        logits = [16 * query @ proxy + 3 * (answer < 0) for proxy, answer in zip(proxies, row, strict=True)]
        masses = [count * logit.exp() for count, logit in zip(COUNTS.values(), logits, strict=True)]
        right = {n: count for n, count in enumerate(COUNTS.values()) if row[n] > 0}
        expected -= sum(c * (masses[n] / sum(masses)).log() for n, c in right.items()) / sum(right.values())
    loss = captions.replay_loss(queries, torch.tensor([0, 3]), answers)
    torch.testing.assert_close(loss, expected / 2, rtol=1e-5, atol=1e-5)
