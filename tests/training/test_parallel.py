"""Real processes, joined by gloo on loopback."""

import pytest
import torch

import tirg
from tests.fixtures import TINY, torchrun
from tirg.storage.files import read_arrays
from tirg.training.checkpoint import Checkpoint

# One step of plain SGD moves each weight by its gradient, and the norms' buffers by the batch's statistics.
ONE_STEP = (
    "train.steps=1",
    "train.optimizer=sgd",
    "train.lr=0.01",
    "train.schedule=constant",
    "model.dropout=0",
)


def weights(folder):
    return read_arrays(folder / "model/weights.safetensors", "pt")[0]


@pytest.mark.parametrize(
    "objective",
    [["loss.candidates=images", "loss.concepts=0.1"], ["loss.max_captions=11", "train.head_updates=2"]],
)
def test_two_processes_compute_the_gradients_and_the_rankings_of_one(objective, train, fashion, tmp_path):
    recipe = (
        *ONE_STEP,
        *objective,
        "loss.k=5",
        "train.frozen_steps=0",
    )
    alone, still = train(*recipe, name="alone"), train(*recipe, "train.lr=1e-12", name="still")
    where = f"data.root={fashion}", f"output={tmp_path / 'two'}"

    printed = torchrun(1, 2, "train.py", "--config", "fashion200k.yaml", *TINY, *recipe, *where)

    start, one, two = weights(still.folder), weights(alone.folder), weights(tmp_path / "two")
    moved = [name for name in start if (one[name] - start[name]).abs().max() > 1e-5]
    assert len(moved) > 20
    for name in moved:
        step = one[name] - start[name]
        assert (two[name] - one[name]).norm() < 0.01 * step.norm(), name
    (sharded,) = (tmp_path / "two").glob("results/*/rankings.jsonl")
    kept = sharded.read_text()
    result = tirg.evaluate(tmp_path / "two", "device=cpu", "precision=float32")
    assert sharded.read_text() == kept
    assert printed == result.table() + "\n"
    assert len(list((tmp_path / "two/events").iterdir())) == 1


def test_two_nodes_resume_what_one_process_began(train, fashion, tmp_path, monkeypatch):
    recipe = (
        *ONE_STEP,
        "train.steps=4",
        "train.save_every=1",
        "data.validation=0.2",
        "train.validate_every=9",
    )
    alone, save = train(*recipe, name="alone"), Checkpoint.save
    monkeypatch.setattr(Checkpoint, "save", lambda self: save(self) or (self.progress.steps == 2 and 1 / 0))
    with pytest.raises(ZeroDivisionError):
        train(*recipe)
    where = f"data.root={fashion}", f"output={tmp_path / 'run'}"

    torchrun(2, 1, "train.py", "--config", "fashion200k.yaml", *TINY, *recipe, *where, "--resume")

    torch.testing.assert_close(weights(tmp_path / "run"), weights(alone.folder), rtol=1e-2, atol=1e-3)
    assert tirg.evaluate(tmp_path / "run").record["training"]["processes"] == 2
