from multiprocessing.process import BaseProcess

import numpy as np
import pytest
import torch

from tirg.config import load_config
from tirg.runtime import distributed
from tirg.training.checkpoint import Checkpoint
from tirg.training.feed import Draw
from tirg.training.sampler import Sampler


def weights(run):
    return (run.folder / "model/weights.safetensors").read_bytes()


def test_workers_change_no_weight_start_once_and_need_no_shared_memory(train, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    recipe = "train.steps=6", "data.validation=0.2", "train.validate_every=2", "data.cache_gb=0.0002"
    alone, forks, start = train(*recipe, name="alone"), [], BaseProcess.start
    monkeypatch.setattr("tirg.retrievers.neural._FEW_IMAGES", 1)
    monkeypatch.setattr(BaseProcess, "start", lambda self: forks.append(start(self)))
    monkeypatch.setattr("_multiprocessing.SemLock", full)
    monkeypatch.setattr("multiprocessing.heap.Arena", full)
    for name in ("_new_shared", "_share_fd_cpu_", "_share_filename_cpu_"):
        monkeypatch.setattr(torch.UntypedStorage, name, full)
    run = train(*recipe, "data.workers=2")
    assert weights(run) == weights(alone)
    assert (run.result.positions == alone.result.positions).all()
    assert len(forks) == 6  # Two decode, two sample the steps, and two the refit.


def test_float16_resumes_exactly_with_its_loss_scale(train, monkeypatch):
    recipe = "precision=float16", "train.steps=12", "train.save_every=6", "train.rehearsed_steps=0"
    alone, save, scales = train(*recipe, name="alone"), Checkpoint.save, []

    def save_and_crash(checkpoint):
        save(checkpoint)
        scales.append(checkpoint._scaler.get_scale())
        raise ZeroDivisionError

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_crash)
        with pytest.raises(ZeroDivisionError):
            train(*recipe)
    assert 1 < scales[0] < 2**16  # The first steps overflowed, and lowered it.
    assert weights(train(*recipe, resume=True)) == weights(alone)


def test_the_shards_of_a_step_make_up_the_whole(fashion, monkeypatch):
    config = load_config("fashion200k.yaml", [f"data.root={fashion}", "loss.candidates=images"])
    neural = config.retriever
    sampler = Sampler(config.data.create().read("train"), neural.train, neural.sampling(), neural.seed)
    whole, shards = sampler.batch(7), []
    monkeypatch.setattr(distributed, "world_size", lambda: 4)
    for rank in range(4):
        monkeypatch.setattr(distributed, "rank", lambda rank=rank: rank)
        shards.append(Draw(sampler, tokenize=None, replay_steps=0, identity=False)(7)[0])
    assert [text for shard in shards for text in shard.texts] == whole.texts
    for name, expected in (
        ("images", np.concatenate([whole.sources, whole.targets])),
        ("draws", whole.draws),
    ):
        sources, targets = zip(*(np.split(getattr(shard, name), [8]) for shard in shards), strict=True)
        np.testing.assert_array_equal(np.concatenate([*sources, *targets]), expected)
