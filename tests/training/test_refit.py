"""The last phase of a short run, on stored features, and the first, at half size."""

import signal
from types import SimpleNamespace

import numpy as np
import pytest

import tirg
from tests.training.test_every_composer import changed
from tests.training.test_training import assert_same
from tirg.models.encoders.timm import ResNetEncoder
from tirg.runtime.signals import Stopped
from tirg.training.budget import Budget
from tirg.training.refit import Refit
from tirg.training.step import TrainingModel

QUIET = "eval.after_training=false"


def updates(run):
    return run.result.record["training"]["updates"]


@pytest.mark.parametrize("name", ["tirg", "film", "artemis"])
def test_it_trains_all_but_the_backbone(name, train):
    runs = (train(f"model.composer={name}", f"train.head_updates={n}", QUIET, name=str(n)) for n in (0, 9))
    parts = {".".join(weight.split(".")[:2]) for weight in changed(*runs)}
    assert {part.partition(".")[0] for part in parts} == {"image", "text", "composer"}
    assert {part for part in parts if part.startswith("image")} == {"image.head"}


@pytest.mark.parametrize(("wanted", "made"), [(0, 3), (3, 3), (7, 7), (3000, 15)])
def test_it_makes_the_missing_updates_and_at_most_four_for_each_step(wanted, made, train):
    assert updates(train(f"train.head_updates={wanted}")) == made


@pytest.mark.parametrize(
    "keys", [["model.composer=tirg-conv"], ["model.composer=image-only"], ["model.frozen=true"]]
)
def test_every_network_gets_as_many_updates(keys, train):
    assert updates(train(*keys)) == 15


def test_it_raises_a_short_runs_recall(train):
    plain, refitted = (train("train.steps=25", f"train.head_updates={n}", name=str(n)) for n in (0, 3000))
    assert refitted.result.metrics["R@1"] > plain.result.metrics["R@1"] + 10


def test_a_signal_meanwhile_saves_what_a_resumed_run_needs_to_repeat_it(train, monkeypatch):
    alone, loss = train("data.validation=0.2", name="alone"), TrainingModel.stored_loss

    def interrupted(model, batch):
        if batch.step == 6:
            signal.raise_signal(signal.SIGTERM)
        return loss(model, batch)

    with monkeypatch.context() as patch:
        patch.setattr(TrainingModel, "stored_loss", interrupted)
        with pytest.raises(Stopped, match="after step 3"):
            train("data.validation=0.2")
    assert_same(train("data.validation=0.2", resume=True), alone)


@pytest.mark.parametrize("update_seconds", [0.001, 0.5])
def test_a_budget_in_minutes_leaves_room_for_it_and_ends_it(update_seconds, train, monkeypatch):
    now = [0.001]

    def taking(seconds, method):
        return lambda *arguments: now.append(seconds) or method(*arguments)

    monkeypatch.setattr(TrainingModel, "loss", taking(0.2, TrainingModel.loss))
    monkeypatch.setattr(TrainingModel, "stored_loss", taking(update_seconds, TrainingModel.stored_loss))
    monkeypatch.setattr(Budget, "seconds", lambda _: sum(now))
    train("train.steps=null", "train.minutes=0.1", "data.validation=0", QUIET)
    steps, refitted = now.count(0.2), len(now) - now.count(0.2) - 1
    assert sum(now) <= 6
    assert refitted == 4 * steps if update_seconds < 0.01 else 2 <= refitted < steps


@pytest.mark.parametrize("step_seconds", [0.002, 0.01, 0.2])
def test_the_time_that_is_spent_or_owed_never_falls(step_seconds):
    refit = Refit.__new__(Refit)
    refit._wanted, refit._most_images = 3000, 10**6
    refit._sampler = SimpleNamespace(config=SimpleNamespace(batch=32))
    totals = [n * step_seconds + refit.expected_seconds(n, n * step_seconds) for n in range(1, 3100)]
    assert np.diff(totals).min() > -1e-9


def test_validation_rejects_a_refit_that_does_harm(train, monkeypatch):
    def spoil(refit, *_):
        for weight in refit._model.network.image.head.parameters():
            weight.data.zero_()
        return 1

    recipe = "train.steps=40", "data.validation=0.3", "train.validate_every=30", QUIET
    plain = train(*recipe, "train.head_updates=0", name="plain")
    monkeypatch.setattr(Refit, "run", spoil)
    assert_same(train(*recipe), plain)


@pytest.mark.parametrize(
    ("keys", "sides"),
    [
        (["train.half_size_steps=99"], [96, 96, 96, 192]),
        (["train.half_size_steps=1", "model.composer=film", "train.rehearsed_steps=2"], [96, 192, 192, 192]),
        (["train.half_size_steps=99", "data.image_size=100"], [100] * 4),
    ],
)
def test_large_images_begin_at_half_size_and_end_at_full_size(keys, sides, train, monkeypatch):
    seen, features = [], ResNetEncoder.features

    def watched(encoder, images, *rest):
        seen.extend([images.shape[2]] * encoder.training)
        return features(encoder, images, *rest)

    monkeypatch.setattr(ResNetEncoder, "features", watched)
    train("data.image_size=192", "train.steps=4", "train.head_updates=0", QUIET, *keys)
    assert seen == sides


@pytest.mark.parametrize("key", ["train.shift=0.1", "loss.levelling=0.1", "loss.candidates=both"])
def test_the_keys_that_are_gone_are_refused(key, train):
    with pytest.raises(tirg.TirgError, match=key.partition("=")[0]):
        train(key)
