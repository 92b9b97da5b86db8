"""Every command on a device: the stand-in, or with TIRG_TEST_DEVICE=cuda a GPU. test_device.py runs this."""

import os
import warnings

import numpy as np
import pytest
import torch

import tirg
from tests import fixtures
from tests.device import stand_in
from tirg.runtime import hardware
from tirg.runtime.transfer import to_device, to_host
from tirg.storage.files import read_arrays
from tirg.training.checkpoint import Checkpoint
from tirg.training.step import TrainingModel

REAL = os.environ.get("TIRG_TEST_DEVICE")
DEVICE = hardware.choose_device(REAL) if REAL else stand_in.install()
ON_DEVICE = "device=auto", "data.workers=2"
SGD = "train.optimizer=sgd", "train.schedule=constant"
SAMPLED = "loss.max_captions=2", "train.batch=2"  # As in Fashion200k, a step scores only some captions.
stand_in_only = pytest.mark.skipif(bool(REAL), reason="It tests the stand-in.")


@pytest.fixture(autouse=True)
def _auto_is_the_device(monkeypatch):
    monkeypatch.setattr(
        hardware, "choose_device", lambda name: torch.device(name) if name == "cpu" else DEVICE
    )


@pytest.fixture
def syncs():
    """A function that counts how often the host has waited for the device."""
    if not REAL:
        yield lambda: len(stand_in.state.syncs)
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        yield lambda: sum("called a synchronizing" in str(warning.message) for warning in caught)
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(
    "mixed", [lambda x: x + torch.ones(2), lambda x: torch.ones(2)[x.long()], np.asarray]
)
def test_mixing_devices_fails(mixed):
    with pytest.raises((RuntimeError, TypeError)):
        mixed(torch.ones(2, device=DEVICE))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_what_makes_the_host_wait_is_counted(mode, syncs):
    waiting = [
        lambda x: x[0].item(),
        lambda x: bool(x[0]),
        lambda x: x.tolist(),
        lambda x: x.cpu(),
        lambda x: x.unique(),
        lambda x: x[x > 0],
        lambda x: x[[0, 1]],
        lambda x: torch.ones(2).to(DEVICE),
        lambda x: torch.tensor([1], device=DEVICE),
    ]
    with mode():
        x, counts = torch.ones(2, device=DEVICE), [syncs()]
        assert (x[x.long()] * 2 + to_device(np.ones(2, np.float32), DEVICE)).device == DEVICE
        assert syncs() == counts[0]
        for operation in waiting:
            operation(x)
            counts.append(syncs())
    assert all(np.diff(counts) > 0), counts


@stand_in_only
def test_a_copy_to_the_host_arrives_only_with_a_wait():
    x = torch.ones(2, device=DEVICE)
    assert x.to("cpu", non_blocking=True).tolist() == [0, 0]
    assert to_host({"x": x})["x"].tolist() == [1, 1]


@pytest.mark.parametrize(("config", "steps"), [("fashion200k.yaml", 22), ("table.yaml", 4)])
def test_training_waits_once_in_twenty_steps(config, steps, train, table, syncs, monkeypatch):
    counts, loss = [], TrainingModel.loss
    monkeypatch.setattr(TrainingModel, "loss", lambda *a: counts.append(syncs()) or loss(*a))
    recipe = (
        f"train.steps={steps}",
        "train.rehearsed_steps=2",
        "train.frozen_steps=2",
        "eval.after_training=false",
    )
    data = [f"data.file={table}", "data.attributes=[Colour,shape]"] if config == "table.yaml" else SAMPLED
    train(*ON_DEVICE, *recipe, *data, "precision=auto", config=config)
    assert counts[-1] - counts[1] == steps // 20


def test_a_loss_that_is_read_late_names_its_own_step(train, monkeypatch):
    loss = TrainingModel.loss
    monkeypatch.setattr(TrainingModel, "loss", lambda model, batch: loss(model, batch) / (batch.step != 1))
    with pytest.raises(tirg.TirgError, match="The loss is inf at step 2"):
        train(*ON_DEVICE)


def test_a_checkpoint_waits_once_and_resumes_on_the_cpu(train, syncs, monkeypatch):
    save, counts = Checkpoint.save, []

    def save_and_crash(checkpoint):
        before = syncs()
        save(checkpoint)
        counts.append(syncs() - before)
        raise ZeroDivisionError

    recipe = *SGD, "train.steps=2", "train.save_every=1", "eval.after_training=false"
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_crash)
        for name in ("here", "there"):
            with pytest.raises(ZeroDivisionError):
                train(*recipe, *ON_DEVICE, name=name)
    assert max(counts) <= 1
    runs = train(*recipe, *ON_DEVICE, name="here", resume=True), train(*recipe, name="there", resume=True)
    assert_same_weights(*runs, train(*recipe))


def assert_same_weights(*runs):
    first, *others = (read_arrays(run.folder / "model/weights.safetensors", "pt")[0] for run in runs)
    for weights in others:
        torch.testing.assert_close(weights, first, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("precision", ["float16", *["bfloat16"] * bool(REAL)])
def test_training_and_validation_in_half_precision(precision, train):
    run = train(*ON_DEVICE, f"precision={precision}", "train.rehearsed_steps=1", "data.validation=0.2")
    assert run.result.record["hardware"]["precision"] == precision
    assert run.result.record["training"]["chosen_step"] == 3


def test_recoloured_targets_and_their_concepts_train_as_on_the_cpu(train):
    recipe = *SGD, "loss.candidates=images", "loss.concepts=0.1", "train.recolour=0.5", "train.steps=2"
    recipe += "precision=float32", "eval.after_training=false"
    assert_same_weights(train(*recipe, *ON_DEVICE, name="there"), train(*recipe))


def test_eval_index_search_and_export_give_the_cpus_vectors(train, fashion, tmp_path, monkeypatch):
    run, found = train(), {}
    monkeypatch.setattr("tirg.retrievers.neural._FEW_IMAGES", 1)
    for device in ("cpu", "auto"):
        keys, out = (f"device={device}", "eval.batch=50"), tmp_path / device
        metrics = tirg.evaluate(run, *keys, "data.workers=2").metrics
        tirg.export(run, out / "export", *keys)
        index = tirg.Index(tirg.index(run, fashion / "women", out / "index", *keys), *keys)
        hits = index.search(fashion / "women/test/red-bar-0.jpeg", "replace red with blue")
        vectors = [np.load(out / f"export/{name}.npy") for name in ("gallery", "queries")]
        found[device] = np.concatenate([*map(np.ravel, vectors), hits.scores]), metrics
    np.testing.assert_allclose(found["auto"][0], found["cpu"][0], atol=1e-4)
    assert found["auto"][1] == pytest.approx(found["cpu"][1], abs=3)


def test_frozen_towers_cache_their_features(fashion, siglip, tmp_path, monkeypatch):
    towers = f"model.backbone={siglip}", f"model.text_encoder={siglip}", "model.frozen=true"
    keys = *towers, "data.name=fashion200k", f"data.root={fashion}", "data.image_size=32", *ON_DEVICE
    keys += "train.steps=2", "train.batch=8"
    first = tirg.train("cirr.yaml", *keys, f"output={tmp_path / 'first'}")
    monkeypatch.setattr("tirg.models.encoders.towers.ImageTower.features", None)
    second = tirg.train("cirr.yaml", *keys, f"output={tmp_path / 'second'}")
    assert second.result.metrics == pytest.approx(first.result.metrics, abs=3)


def test_fisher_vectors_call_the_device_from_one_thread(fashion, tmp_path):
    keys = "retriever=fisher-svm", *fixtures.SMALL["fisher-svm"], "data.image_size=64", f"data.root={fashion}"
    keys += "fisher.scales=1", "fisher.cell=8", "concepts.images=40"
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    run = tirg.train("fashion200k.yaml", *keys, "device=auto", f"output={tmp_path / 'run'}")
    torch.set_num_threads(threads)
    assert run.result.metrics["R@10"] > 60
    assert not stand_in.state.threads
