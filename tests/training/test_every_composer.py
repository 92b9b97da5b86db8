"""Every composer gets the same training, and learns from it."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import tirg
from tirg.config.registry import COMPOSERS
from tirg.models.composers import Composed
from tirg.storage.files import read_arrays


def weights(run):
    return read_arrays(run.folder / "model/weights.safetensors", "pt")[0]


def changed(first, second):
    """The names of the weights that differ between two runs."""
    first, second = weights(first), weights(second)
    return {name for name in first if not torch.equal(first[name], second[name])}


@pytest.mark.parametrize("name", COMPOSERS)
def test_every_composer_learns_to_change_the_colour_and_keep_the_shape(name):
    """An image is the sum of its colour's code and its shape's, and a text names the new colour."""
    torch.manual_seed(0)
    composer = COMPOSERS.load(name)(8, COMPOSERS.options(name)(dim=8, text_dim=4))
    (colours, shapes), words = 0.5 * torch.randn(2, 3, 8), torch.randn(3, 4)
    codes = [code.requires_grad_() for code in (colours, shapes, words)]
    old, shape, new = torch.cartesian_prod(*[torch.arange(3)] * 3).T

    def scores_and_loss():
        image, text = colours[old] + shapes[shape] + 0.05 * torch.randn(27, 8), words[new]
        image = image[..., None, None] if composer.takes_map else image
        query = composer(image, text[:, None] if composer.takes_words else text)
        gallery = F.normalize((colours[:, None] + shapes).flatten(0, 1))
        own_loss = composer.auxiliary_loss(Composed(image, text, query, None, None)) or 0
        return composer.score_images(F.normalize(query.flatten(1)), gallery), own_loss

    optimizer = torch.optim.Adam([{"params": codes, "lr": 0.05}, {"params": composer.parameters()}], 0.01)
    for _ in range(60):
        scores, own_loss = scores_and_loss()
        optimizer.zero_grad()
        (F.cross_entropy(8 * scores, 3 * new + shape) + own_loss).backward()
        optimizer.step()
    composer.eval()
    found = scores_and_loss()[0].argmax(1)
    assert ((found // 3 == new).float().mean() > 0.9) == (name != "image-only")
    assert ((found % 3 == shape).float().mean() > 0.9) == (name != "text-only")


@pytest.mark.parametrize("name", ["tirg", "film", "relationship", "artemis"])
def test_replay_steps_train_the_composer_and_leave_the_image_encoder_alone(name, train):
    recipe = f"model.composer={name}", "train.steps=1", "train.head_updates=0", "eval.after_training=false"
    plain, replayed = (train(*recipe, f"train.rehearsed_steps={n}", name=str(n)) for n in (0, 1))
    assert {weight.partition(".")[0] for weight in changed(plain, replayed)} == {"composer", "text"}


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["model.composer=tirg-conv"], (9, True)),
        (["model.composer=film", "model.frozen=true", "model.grid=2"], (9, True)),
        (["model.composer=film", "train.replay_maps=false"], (3, True)),
        (["model.composer=image-only"], (3, False)),
        (["model.composer=artemis", "train.head_updates=8"], (14, True)),
    ],
)
def test_a_run_records_the_training_that_it_got(overrides, expected, train, monkeypatch):
    made, step = [], torch.optim.AdamW.step
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda optimizer: made.append(step(optimizer)))
    record = train("train.rehearsed_steps=2", "train.head_updates=0", *overrides).result.record["training"]
    assert (record["updates"], record["can_replay"]) == expected
    assert record["updates"] == len(made)


@pytest.mark.parametrize("key", ["loss.reconstruction", "loss.symmetry"])
def test_a_composers_own_losses_reach_training(key, train):
    recipe = "model.composer=compose-ae", "loss.candidates=images", "train.steps=1", "train.optimizer=sgd"
    assert "image.head.weight" in changed(train(*recipe), train(*recipe, f"{key}=0", name="without"))


def test_a_composers_own_score_ranks_a_search(train, fashion, tmp_path):
    run, image = train("model.composer=artemis"), fashion / "women/test/red-bar-0.jpeg"
    index = tirg.Index(tirg.index(run, fashion / "women/test", tmp_path / "index"))
    row = next(row for row in run.result.rankings() if row["source"].endswith(image.name))
    found = index.search(image=image, text=row["text"], k=6).ids
    assert [f"women/test/{id_}" for id_ in found if id_ != image.name][:5] == row["ranking"][:5]
    (best,) = index.search(image=image, k=1).rows()
    assert best["id"] == image.name
    np.testing.assert_allclose(best["score"], 1, atol=1e-4)
    with pytest.raises(tirg.TirgError, match="not an inner product"):
        tirg.export(run, tmp_path / "vectors")


def test_queries_that_are_no_vectors_cannot_be_candidates(train):
    with pytest.raises(tirg.TirgError, match=r"Set loss\.targets_anchor=false"):
        train("model.composer=artemis", "loss.candidates=images", "loss.targets_anchor=true")
