import json
import shutil
import zipfile

import pytest

from tests.fixtures import ROOT, TINY, python


def test_train_then_eval_through_the_shims(fashion, tmp_path):
    trained = python(
        ROOT / "train.py", "--config", "fashion200k.yaml", *TINY, f"data.root={fashion}", cwd=tmp_path
    )
    assert trained.returncode == 0, trained.stderr
    assert "images/s" in trained.stderr
    assert "leaked" not in trained.stderr
    files = ["--json", "out/result.json", "--rankings", "out/rankings.jsonl"]
    evaluated = python(ROOT / "eval.py", "checkpoints/fashion200k", *TINY[-2:], *files, cwd=tmp_path)
    assert evaluated.stdout == trained.stdout
    assert evaluated.stdout.splitlines()[1].split() == ["R@1", "R@5", "R@10", "R@50"]

    result = json.loads((tmp_path / files[1]).read_text())
    rows = [json.loads(line) for line in (tmp_path / files[3]).read_text().splitlines()]
    pairs = [line.split() for line in (fashion / "test_queries.txt").read_text().splitlines()]
    assert (result["protocol"], result["queries"], result["gallery"]) == ("fashion200k", 36, 60)
    assert {"hardware", "versions", "fingerprint"} <= result.keys()
    assert [row["source"] for row in rows] == [source for source, _ in pairs]
    assert all(len(set(row["ranking"]) - {row["source"]}) == 50 for row in rows)
    found = [
        any(i[:-7] == target[:-7] for i in row["ranking"][:5])
        for row, (_, target) in zip(rows, pairs, strict=True)
    ]
    assert result["metrics"]["R@5"] == pytest.approx(100 * sum(found) / 36)


@pytest.mark.parametrize("arguments", [["--help"], ["train", "train.stepz=1"]])
def test_help_and_a_misspelt_key_do_not_wait_for_torch(arguments):
    ran = python("-X", "importtime", "-m", "tirg", *arguments)
    assert "typer" in ran.stderr
    assert "torch" not in ran.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--config", "css.yaml", "train.minute=1"], "Did you mean train.minutes?"),
        (["train", "--config", "mitstates.yaml", "data.root=nowhere"], "There is no folder"),
        (["train", "--config", "fashion200k.yaml", "data.root=."], "has no labels/"),
        (["eval", "."], "is not a tirg run folder"),
    ],
)
def test_a_mistake_exits_with_2_and_its_cause(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, errors = cli(*arguments)
    assert status == 2
    assert message in errors


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("run.json", '{"format": 99}', "newer release"),
        ("run.json", "[]", "damaged"),
        ("model/weights.safetensors", "", "damaged"),
        ("model/vocabulary.json", "[]", "checksum differs"),
    ],
)
def test_a_run_that_cannot_be_opened_is_refused(file, content, message, trained, cli, tmp_path):
    run = shutil.copytree(trained.folder, tmp_path / "run")
    (run / file).write_text(content)
    status, _, errors = cli("eval", run)
    assert status == 2
    assert message in errors


def test_eval_cannot_change_the_model(trained, cli):
    status, _, errors = cli("eval", trained.folder, "model.composer=concat")
    assert status == 2
    assert "cannot change after training" in errors
    assert "model.composer was tirg, is concat" in errors


def test_the_wheel_trains_away_from_the_checkout(fashion, tmp_path):
    assert python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path).returncode == 0
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    assert {path.name.partition("-")[0] for path in (tmp_path / "site").iterdir()} == {"tirg"}
    code = "import tirg.cli, tirg.config.loading as c; print(c.SHIPPED); tirg.cli.main()"
    arguments = ["train", "--config", "fashion200k.yaml", *TINY, f"data.root={fashion}"]
    ran = python("-c", code, *arguments, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")})
    assert ran.stdout.splitlines()[0] == str(tmp_path / "site/tirg/configs")
    assert "R@50" in ran.stdout
