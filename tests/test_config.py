import random
import re

import pytest

from tests import fixtures
from tirg.config import dump_config, load_config
from tirg.config.loading import shipped_keys
from tirg.config.parsing import SHIPPED
from tirg.config.registry import REGISTRIES
from tirg.config.sweeps import load_sweep
from tirg.core.errors import TirgError


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.yaml")), ids=lambda path: path.name)
def test_a_shipped_config_loads_by_name_from_anywhere_and_survives_a_dump(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config(path.name)
    (tmp_path / "dump.yaml").write_text(dump_config(config), "utf-8")
    assert load_config("dump.yaml", [f"output={config.output}"]) == config


@pytest.mark.parametrize(
    ("override", "key", "value"),
    [
        ("data.image_size=[80,60]", "data.image_size", [80, 60]),
        ("data.image_size=[80, 60]", "data.image_size", [80, 60]),
        ("data.image_size=96", "data.image_size", [96, 96]),
        ('data.wordings=["{new}, not {old}", in {new}]', "data.wordings", ["{new}, not {old}", "in {new}"]),
        ("data.attributes=['a', 'b']", "data.attributes", ["a", "b"]),
        ("data.attributes=[]", "data.attributes", []),
        ("train.lr=1e-3", "train.lr", 0.001),
        ("train.steps=160_000", "train.steps", 160_000),
        ("train.flip=False", "train.flip", False),
        ("loss.k=8", "loss.k", 8),
        ("loss.k=all", "loss.k", "all"),
        ("output=007", "output", "007"),
        ("output=a=b #1", "output", "a=b #1"),
    ],
)
def test_override(override, key, value):
    config = load_config("table.yaml", [override])
    assert (config.settings() | {"output": str(config.output)})[key] == value


def test_either_budget_replaces_the_other():
    by_minutes = load_config("fashion200k-paper.yaml", ["train.minutes=3"]).retriever.budget
    by_steps = load_config("demo.yaml", ["train.steps=7"]).retriever.budget
    assert (by_minutes.steps, by_minutes.minutes, by_steps.steps, by_steps.minutes) == (None, 3, 7, None)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["train.step=5"], "Did you mean train.steps?"),
        (["composer=concat"], "Did you mean model.composer?"),
        (["model.composer=tirgconv"], "Did you mean tirg-conv?"),
        (["data.name=fashion200"], "Did you mean fashion200k?"),
        (["train.steps=many"], "train.steps=many"),
        (["train.lr=nan"], "train.lr=nan"),
        (["loss.k=1"], "loss.k=1"),
        (["loss.k=33"], "more than a step's 32 target images"),
        (["data.file=mine.csv"], "reads data.file: it belongs to data.name=table"),
        (["train.steps"], "key=value"),
        (["train.steps=null"], "no budget"),
        (["retriever=random", "train.steps=5"], "reads train.steps: it belongs to retriever=neural"),
    ],
)
def test_a_bad_override_is_refused_with_its_cause(overrides, message):
    with pytest.raises(TirgError, match=re.escape(message)):
        load_config("fashion200k-paper.yaml", overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  stepz: 5\n", "line 2: train.stepz is not a config key. Did you mean train.steps?"),
        ("train:\n  steps: 5\n  steps: 6\n", "line 3: train.steps is set twice"),
        ("train:\n\tsteps: 5\n", "line 2"),
        ("train.steps: 5\nloss:\n  k: none\n", "mine.yaml: loss.k=none"),
        ("train.steps: 5\ndata:\n  file: mine.csv\n", "would ignore data.file"),
        ("seed: [[1]]\n", "seed takes a single value"),
        ("", "holds no `key: value` lines"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(TirgError, match=re.escape(message)):
        load_config(tmp_path / "mine.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it(encoding, tmp_path):
    text = "# é\r\ntrain.steps: 5\r\nmodel:\r\n  # dim: 4\r\ntrain:\r\n    lr: 1e-2  \r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    settings = load_config(tmp_path / "mine.yaml").settings()
    assert (settings["train.steps"], settings["train.lr"]) == (5, 0.01)


def test_an_unknown_config_names_the_nearest():
    with pytest.raises(TirgError, match=r"Did you mean fashion200k\.yaml"):
        load_config("fashion200.yaml")


def test_any_override_is_taken_or_refused_and_never_crashes():
    rng, pieces = random.Random(0), [*"[],-.=0179e ~", "all", "null", "true", "é", "[1,2]", "32"]
    keys, taken = sorted(shipped_keys()), 0
    for _ in range(600):
        value = "".join(rng.choices(pieces, k=rng.randint(0, 3)))
        try:
            load_config("demo.yaml", [f"{rng.choice(keys)}={value}"])
            taken += 1
        except TirgError:
            pass
    assert 0 < taken < 600


def test_the_last_budget_replaces_those_before_it():
    budget = load_config("demo.yaml", ["train.steps=300", "train.minutes=1"]).retriever.budget
    assert (budget.steps, budget.minutes) == (None, 1)


@pytest.mark.parametrize(
    ("config", "overrides", "reason"),
    [
        ("fashion200k", ["data.test_share=0.3"], "belongs to data.name=table or data.name=triplets"),
        ("fashion200k", ["data.group_column=product"], "belongs to data.name=table"),
        ("fashioniq", ["data.part=test1"], "belongs to data.name=cirr"),
        ("triplets", ["data.attributes=[colour]"], "belongs to data.name=table"),
        ("triplets", ["data.wordings=[in {new}]"], "belongs to data.name=table"),
        ("triplets", ["data.group_column=nonsense"], "belongs to data.name=table"),
        ("table", ["data.split_column=split", "data.test_share=0.3"], "needs data.split_column to be unset"),
        ("demo", ["data.root=photos"], "belongs to data.name=fashion200k"),
        ("fashion200k", ["retriever=fisher-svm", "data.validation=0.1"], "belongs to retriever=neural"),
        ("fashion200k", ["retriever=min-hash", "data.workers=2"], "belongs to retriever=neural"),
        ("fashion200k", ["model.composer=concat", "model.mix=[1,2]"], "belongs to retriever=dual-encoder or"),
        ("fashion200k", ["loss.targets_anchor=true"], "belongs to loss.candidates=images"),
        ("fashion200k", ["train.text_lr=0.1"], "needs a pretrained model.text_encoder"),
        ("fashion200k-paper", ["loss.query_softness=2"], "belongs to loss.candidates=captions"),
        ("cirr", ["train.flip=true"], "needs model.frozen=false"),
        ("cirr", ["model.dim=64"], "needs model.heads=true"),
        ("css", ["train.steps=0", "train.batch=8"], "needs train.steps above 0"),
    ],
)
def test_an_override_that_nothing_reads_is_refused(config, overrides, reason):
    key = overrides[-1].partition("=")[0]
    with pytest.raises(TirgError, match=re.escape(f"Nothing in this run reads {key}: it {reason}")):
        load_config(config, overrides)


@pytest.mark.parametrize("retriever", REGISTRIES[0])
def test_device_and_precision_are_valid_everywhere(retriever):
    config = "zero-shot" if retriever == "dual-encoder" else "demo"
    options = load_config(config, [f"retriever={retriever}", "device=cpu", "precision=float32"]).retriever
    assert (options.device, options.precision) == ("cpu", "float32")


def test_a_part_receives_only_its_own_options():
    config = load_config("fashion200k", ["retriever=min-hash"])
    assert set(dict(config.data)) == {"name", "root", "skip_bad_images", "keep_source"}
    assert not any(key.startswith(("model.", "train.", "fisher.")) for key in config.settings())


def test_a_files_key_that_nothing_reads_is_named_and_has_no_effect(tmp_path, caplog):
    (tmp_path / "mine.yaml").write_text("retriever: random\ndata:\n  test_share: 0.3\n")
    assert "data.test_share" not in load_config(tmp_path / "mine.yaml").settings()
    assert "line 3: nothing in this run reads data.test_share" in caplog.text


def test_a_sweeps_override_must_be_read_by_some_method():
    runs = dict(load_sweep("css-methods", ["fisher.gaussians=8"], None).runs)
    assert runs["fisher-svm"].settings()["fisher.gaussians"] == 8
    with pytest.raises(TirgError, match=r"Nothing in this run reads data\.pool"):
        load_sweep("css-methods", ["data.pool=3"], None)


def test_the_registry_names_the_options_that_each_class_declares():
    for registry in REGISTRIES:
        for name in registry:
            kind = registry.load(name)
            assert registry.options(name) is registry.options(f"{kind.__module__}:{kind.__name__}")


def test_checking_a_config_imports_neither_numpy_nor_torch():
    code = "import sys, tirg.config.loading as c; c.shipped_keys(); print('numpy' in sys.modules)"
    assert fixtures.python("-c", code).stdout == "False\n"
