"""Training gives what release 0b09296 gave. That release wrote the files that these tests read."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tirg
from tests.test_stored import PLAIN, STORED, answer, assert_same_answer

CURVES = json.loads((STORED / "losses.json").read_text())


@pytest.mark.parametrize("config", CURVES)
def test_the_loss_curve_is_the_stored_one(config, train, monkeypatch):
    monkeypatch.setattr("tirg.training.trainer._LOG_EVERY", 1)
    as_released = [] if "paper" in config else ["train.head_updates=0"]
    run = train(*CURVES[config]["overrides"], *as_released, "eval.after_training=false", config=config)
    events = EventAccumulator(str(run.folder / "events")).Reload().Scalars("train/loss")
    found, stored = [event.value for event in events], CURVES[config]["losses"]
    assert found[:7] == pytest.approx(stored[:7], rel=2e-3)
    assert found == pytest.approx(stored, rel=2e-2)  # Rounding, which the threads change, grows each step.


@pytest.mark.parametrize("name", ["css-generated", "captions", "captions-sgd"])
def test_an_unfinished_run_resumes_to_the_same_weights(name, fashion, tmp_path, caplog):
    """Each was stopped after step 4 of 8. The release finished it with `loss.levelling=0`.

    TIRG's text bias meets a batch norm, so its gradient is rounding error, which AdamW scales up to steps
    that differ between processors. So AdamW is tested with other composers, and TIRG with SGD. Stages have 8
    channels, since torch corrupts memory with 4 on one AVX2 thread.
    """
    stored = shutil.copytree(STORED / "unfinished" / name, tmp_path / name)
    command = json.loads((stored / "overrides.json").read_text())
    where = [f"output={stored / 'run'}", *[f"data.root={fashion}"] * name.startswith("captions")]
    with caplog.at_level("INFO", "tirg"):
        run = tirg.train(command["config"], *command["overrides"], *where, resume=True)
    assert "after step 4" in caplog.text
    assert ("without loss.levelling" in caplog.text) == name.startswith("captions")
    weights, expected = map(
        load_file, (run.folder / "model/weights.safetensors", stored / "final.safetensors")
    )
    torch.testing.assert_close(weights, expected, rtol=1e-3, atol=1e-4)


def test_a_run_resumes_with_its_own_recipe_though_the_shipped_config_has_changed(fashion, tmp_path, caplog):
    stored = shutil.copytree(STORED / "unfinished/captions", tmp_path / "captions")
    given = [
        o for o in json.loads((stored / "overrides.json").read_text())["overrides"] if "rehearsed" not in o
    ]
    for _ in ("unfinished", "finished"):
        run = tirg.train(
            "fashion200k.yaml", *given, f"output={stored / 'run'}", f"data.root={fashion}", resume=True
        )
        assert run.result.record["training"]["updates"] == 8 + 3 * 6
    assert "train.rehearsed_steps=6 " in caplog.text


def test_a_run_that_saved_nothing_begins_again_with_todays_recipe(fashion, tmp_path):
    stored = shutil.copytree(STORED / "unfinished/captions", tmp_path / "captions")
    (stored / "run/checkpoint.safetensors").unlink()
    given = *json.loads((stored / "overrides.json").read_text())["overrides"], "train.rehearsed_steps=0"
    where = f"output={stored / 'run'}", f"data.root={fashion}"
    run = tirg.train("fashion200k.yaml", *given, "train.head_updates=11", *where, resume=True)
    assert run.result.record["training"]["updates"] == 11


def test_a_run_with_an_objective_that_is_gone_opens(tmp_path):
    index, photos = STORED / "format-1/neural", STORED / "format-1/photos"
    run = shutil.copytree(index / "run", tmp_path / "run")
    replace_in(run / "config.yaml", "candidates: captions", "candidates: both")
    replace_in(run / "run.json", '"loss.candidates": "captions"', '"loss.candidates": "both"')
    again = tirg.index(run, photos, tmp_path / "index", *PLAIN)
    assert_same_answer(answer(again, photos), json.loads(index.with_suffix(".json").read_text()))


def replace_in(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))
