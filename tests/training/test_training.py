import gc
import multiprocessing
import os
import signal
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tirg
from tirg.evaluation.protocols import recall
from tirg.runtime.signals import Stopped
from tirg.storage.files import read_arrays
from tirg.training.budget import Budget
from tirg.training.step import TrainingModel


def weights(run):
    return read_arrays(run.folder / "model/weights.safetensors", "pt")[0]


def assert_same(first, second):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)


@pytest.fixture
def at_step(monkeypatch):
    """Does something to the loss of one step of the next training."""

    def arrange(step, act):
        calls, forward = iter(range(1, 10**6)), TrainingModel.loss
        monkeypatch.setattr(
            TrainingModel,
            "loss",
            lambda *a: act(forward(*a)) if next(calls) == step else forward(*a),
        )

    return arrange


def crash(_):
    raise MemoryError


def test_tirg_learns(trained):
    assert trained.result.metrics["R@1"] >= 80  # Chance is 8, and one input alone gives at most 33.


def test_tensorboard_gets_scalars_and_a_sheet(trained):
    events = EventAccumulator(str(trained.folder / "events")).Reload()
    assert {"train/loss", "train/images_per_second", "validation/R@1", "test/R@50"} <= set(
        events.Tags()["scalars"]
    )
    assert set(events.Tags()["images"]) == {"validation/examples", "test/examples"}
    losses = [event.value for event in events.Scalars("train/loss")]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("recipe", ["", "-paper"])
@pytest.mark.parametrize(
    ("name", "root", "overrides", "protocol"),
    [
        ("fashion200k", "fashion", [], "fashion200k"),
        ("mitstates", "mitstates", [], "mitstates"),
        ("css", "css", [], "css-3d-to-3d"),
        ("css", "css", ["data.source=2d"], "css-2d-to-3d"),
    ],
)
def test_each_config_trains_on_its_official_layout(name, root, overrides, protocol, recipe, train, request):
    run = train(f"data.root={request.getfixturevalue(root)}", *overrides, config=f"{name}{recipe}.yaml")
    assert run.result.protocol == protocol
    assert 0 <= run.result.metrics["R@1"] < run.result.metrics["R@50"] <= 100


def test_the_seed_decides_the_run_and_workers_do_not(train):
    first = train(name="a")
    assert_same(first, train("data.workers=2", "data.cache_gb=0", name="b"))
    assert not torch.equal(
        weights(first)["image.head.weight"], weights(train("seed=1", name="c"))["image.head.weight"]
    )


@pytest.mark.parametrize("config", ["fashion200k.yaml", "fashion200k-paper.yaml"])
def test_a_resumed_run_ends_as_one_left_alone(config, train, at_step):
    recipe = (
        "train.steps=12",
        "train.save_every=4",
        "train.validate_every=3",
        "data.validation=0.2",
        "loss.k=4",
    )
    alone = train(*recipe, config=config, name="alone")
    at_step(11, crash)
    with pytest.raises(MemoryError):
        train(*recipe, config=config)
    with pytest.raises(tirg.TirgError, match="--resume"):
        tirg.evaluate(alone.folder.with_name("run"))
    at_step(5, crash)  # Only the four steps after the checkpoint are left to do.
    assert_same(train(*recipe, config=config, resume=True), alone)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_resume(number, train, at_step):
    alone = train(name="alone")

    def signal_every_process(loss):
        for process in (*multiprocessing.active_children(), multiprocessing.current_process()):
            os.kill(process.pid, number)
        time.sleep(0.3)
        return loss

    at_step(2, signal_every_process)
    with pytest.raises(Stopped, match="after step 2"):
        train("data.workers=1")
    assert_same(train(resume=True), alone)


def test_resuming_with_another_recipe_or_other_data_is_refused(train, at_step, own_fashion):
    at_step(3, crash)
    with pytest.raises(MemoryError):
        train("train.save_every=1")
    with pytest.raises(tirg.TirgError, match=r"seed was 0, is 1"):
        train("seed=1", resume=True)
    labels = own_fashion / "labels/all_train_detect_all.txt"
    original = labels.read_text()
    labels.write_text(original.replace("red bar", "pink bar"))
    with pytest.raises(tirg.TirgError, match="another label: 10, such as women/train/red-bar-0"):
        train(f"data.root={own_fashion}", resume=True)
    labels.write_text(original)
    photo = own_fashion / "women/train/blue-bar-3.jpeg"
    content = photo.read_bytes()
    photo.write_bytes(photo.with_name("red-disc-0.jpeg").read_bytes())
    with pytest.raises(tirg.TirgError, match="another file size: 1, such as women/train/blue-bar-3"):
        train(f"data.root={own_fashion}", resume=True)
    photo.write_bytes(content)
    assert train(f"data.root={own_fashion}", "data.workers=1", "device=auto", resume=True).result


def test_a_run_is_never_overwritten(train, at_step, tmp_path):
    run = train(resume=True)  # Where there is no checkpoint, --resume starts afresh.
    with pytest.raises(tirg.TirgError, match="already holds a run"):
        train()
    at_step(1, crash)
    assert train(resume=True).result.metrics == run.result.metrics
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.yaml").touch()
    with pytest.raises(tirg.TirgError, match="holds other files"):
        train(name="mine", resume=True)


def test_a_loss_that_is_not_a_number_stops_the_run_and_keeps_the_checkpoint(train, at_step, tmp_path):
    at_step(3, lambda loss: loss * torch.nan)
    with pytest.raises(tirg.TirgError, match="nan at step 3"):
        train("train.save_every=1")
    tensors, progress = read_arrays(tmp_path / "run/checkpoint.safetensors", "pt")
    assert progress["steps"] == 2
    assert all(tensor.isfinite().all() for tensor in tensors.values())


@pytest.mark.parametrize("step", [2, 3])
def test_weights_that_an_update_spoiled_are_never_saved(step, train, at_step, tmp_path):
    def spoil_the_gradient(loss):
        loss.register_hook(lambda gradient: gradient * torch.nan)
        return loss

    at_step(step, spoil_the_gradient)
    with pytest.raises(tirg.TirgError, match=f"no longer finite at step {step}"):
        train("train.save_every=1", "data.validation=0")
    tensors, progress = read_arrays(tmp_path / "run/checkpoint.safetensors", "pt")
    assert progress["steps"] == step - 1
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_a_signal_in_the_last_validation_saves_too(train, monkeypatch):
    alone, measure = train("data.validation=0.2", name="alone"), recall.measure
    with monkeypatch.context() as patch:
        patch.setattr(recall, "measure", lambda *a: signal.raise_signal(signal.SIGTERM) or measure(*a))
        with pytest.raises(Stopped, match="after step 3"):
            train("data.validation=0.2")
    assert_same(train("data.validation=0.2", resume=True), alone)


def test_tensorboard_shows_a_step_that_was_done_twice_once(train, at_step):
    at_step(22, crash)
    with pytest.raises(MemoryError):
        train("train.steps=30", "train.save_every=15")
    events = EventAccumulator(str(train("train.steps=30", resume=True).folder / "events")).Reload()
    assert [event.step for event in events.Scalars("train/loss")] == [10, 20, 30]


def test_no_tensor_outlives_its_step(train, monkeypatch):
    counts, forward = [], TrainingModel.loss

    def counting(model, batch):
        if batch.step in (5, 35):
            gc.collect()
            counts.append(sum(type(thing) is torch.Tensor for thing in gc.get_objects()))
        return forward(model, batch)

    monkeypatch.setattr(TrainingModel, "loss", counting)
    train("train.steps=36", "data.cache_gb=0")
    assert counts[1] <= counts[0]


def test_validation_chooses_the_checkpoint_and_never_sees_the_test_split(train, monkeypatch):
    recipe = (
        "train.head_updates=0",
        "train.schedule=constant",
        "data.validation=0.2",
        "train.validate_every=2",
        "eval.after_training=false",
    )
    early, evaluate, seen = (
        train(*recipe, "train.steps=4", "train.validate_every=9", name="early"),
        recall.measure,
        [],
    )

    def best_the_second_time(harness, benchmark):
        seen.append({item.id.split("/")[1] for item in harness.split.items})
        result = evaluate(harness, benchmark)
        result.metrics.update(dict.fromkeys(result.metrics, 100.0 * (len(seen) == 2)))
        return result

    monkeypatch.setattr(recall, "measure", best_the_second_time)
    assert_same(train(*recipe, "train.steps=8"), early)
    assert seen == [{"train"}] * 4


def test_a_budget_in_minutes_stretches_the_schedule(train, monkeypatch):
    steps, forward = [], TrainingModel.loss
    monkeypatch.setattr(TrainingModel, "loss", lambda *a: steps.append(a[1].step) or forward(*a))
    monkeypatch.setattr(Budget, "seconds", lambda _: 2.0 * len(set(steps)))
    run = train("train.steps=null", "train.minutes=1", "data.validation=0", "train.head_updates=0")
    assert run.result.record["training"]["steps"] == 30
    rates = [
        event.value for event in EventAccumulator(str(run.folder / "events")).Reload().Scalars("train/rate")
    ]
    assert rates[0] > rates[1] > 5 * rates[2] > 0


def test_captions_as_candidates_need_captions(train, css):
    with pytest.raises(tirg.TirgError, match=r"loss\.candidates=images"):
        train("data.name=css", f"data.root={css}")


def test_the_first_stage_learns_only_after_its_frozen_steps(train):
    still = weights(train("train.backbone_lr=0", name="still"))
    frozen, thawed = (weights(train(f"train.frozen_steps={n}", name=str(n))) for n in (3, 2))
    first, second = "image.backbone.layer1.0.conv1.weight", "image.backbone.layer2.0.conv1.weight"
    assert torch.equal(frozen[first], still[first])
    assert not torch.equal(frozen[second], still[second])
    assert not torch.equal(thawed[first], still[first])


def test_sgd_carries_on_when_the_first_stage_thaws(train):
    assert train("train.optimizer=sgd", "train.frozen_steps=1").result.record["training"]["steps"] == 3


def test_running_out_of_gpu_memory_names_the_key_to_lower(train, at_step):
    def exhaust(_):
        raise torch.OutOfMemoryError

    at_step(1, exhaust)
    with pytest.raises(tirg.TirgError, match=r"Lower train\.batch \(now 8\)"):
        train()
