"""A small model from table.yaml, searched as a customer would."""

import json
from statistics import mode

import pytest

import tirg
from tests.fixtures import SMALL, TINY, write_hub_model
from tirg.models.composers.base import Composer, to_width

SOURCE = "test/black-disc-0.jpeg"
RECIPE = ("train.steps=160", "train.rehearsed_steps=80", "train.batch=16", "train.frozen_steps=0")


@pytest.fixture(scope="module")
def run(table, tmp_path_factory):
    data = f"data.file={table}", "data.image_column=sku", "data.attributes=[colour,shape]"
    model = *TINY, *RECIPE, "model.text_dim=32", "train.backbone_lr=1", "train.lr=0.01"
    own = "data.split_column=split", "data.synonyms=[rot=Red, runde Form: discs]"
    return tirg.train("table.yaml", *data, *model, *own, f"output={tmp_path_factory.mktemp('shop') / 'run'}")


@pytest.fixture(scope="module")
def shop(run, fashion):
    return tirg.Index(tirg.index(run, fashion / "women", run.folder.parent / "index"))


def found(shop, text, source=SOURCE):
    """The commonest label among the first results."""
    hits = shop.search(source and shop.path(source), text, k=5)
    return mode(id_.split("/")[1].rpartition("-")[0] for id_ in hits.ids)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("in red", "red-disc"),
        ("in blue, as a square", "blue-square"),
        ("in Crimson", "red-disc"),
        ("rot", "red-disc"),
        ("grene please", "green-disc"),
        ("is solid blue with long sleeves", "blue-disc"),
    ],
)
def test_a_change_is_obeyed_and_the_rest_is_kept(shop, text, label):
    assert found(shop, text) == label


def test_a_refusal_keeps_the_rest(shop):
    assert found(shop, "not black") in {"red-disc", "green-disc", "blue-disc"}


def test_a_text_alone_is_enough_if_it_asks_for_something(shop):
    assert not shop.needs_image
    assert found(shop, "green, runde form", source=None) == "green-disc"
    with pytest.raises(tirg.TirgError, match="asks for nothing that the model knows"):
        shop.search(text="in velvet")


def test_the_command_and_its_json_say_how_the_text_was_read(shop, cli, tmp_path):
    query = "search", shop.folder, "--image", shop.path(SOURCE), "--json", tmp_path / "j", "--text"
    assert cli(*query, "in Scarlet velvet")[2].splitlines() == [
        'Read "scarlet" as "red".',
        "Ignored, as the model has never seen them: velvet",
    ]
    reading = json.loads((tmp_path / "j").read_text())[0]["reading"]
    assert (reading["read_as"], reading["ignored"]) == ({"scarlet": "red"}, ["velvet"])
    assert "so these are look-alikes" in cli(*query, "in velvet")[2]
    rows = json.loads((tmp_path / "j").read_text())
    assert [row["id"] for row in rows] == shop.search(shop.path(SOURCE), without=SOURCE).ids


def test_exported_and_embedded_queries_are_read_as_a_search_is(run, shop, tmp_path):
    image = shop.path(SOURCE)
    (tmp_path / "q.csv").write_text(f"source,text\n{image},in red\n{image},in scarlet\n")
    tirg.export(run, tmp_path / "out", queries=tmp_path / "q.csv")
    plain, read = map(json.loads, (tmp_path / "out/queries.jsonl").read_text().splitlines())
    assert ("reading" in plain, read["reading"]["text"]) == (False, "in red")
    model = tirg.Model(run)
    first, second = model.embed([image, image], ["in red", "in scarlet"])
    assert first == pytest.approx(second, abs=1e-5)
    assert model.read("in scarlet").read_as == {"scarlet": "red"}


def test_the_result_has_a_line_for_each_column_and_kind(run):
    metrics = run.result.metrics
    for line in ("a change of Colour", "a change of shape", "two changes", "typos", "text alone", "refusals"):
        assert line in run.result.table()
        assert metrics[f"{line} R@10"] > 80
    assert metrics["two changes image only"] < 50 < metrics["two changes plain words"]
    assert metrics["refusals refused"] < 20


def test_a_synonym_must_name_both_words():
    with pytest.raises(tirg.TirgError, match="as in gray=grey"):
        tirg.train("table.yaml", "data.synonyms=[gray]")


@pytest.mark.parametrize(
    "overrides",
    [
        "model.composer=tirg-conv",
        "model.composer=show-and-tell loss.k=3 loss.max_captions=4",
        "model.composer=image-only",
        "model.composer=tests.search.test_customers:Added loss.candidates=images train.recolour=0.5",
        "model.frozen=true",
        "model.heads=false",
        "data.attributes=[] data.caption_column=title data.group_column=split",
        "data.queries=one-change",
    ],
)
def test_the_config_takes_other_parts(table, tmp_path, overrides):
    data = f"data.file={table}", "data.image_column=sku", "data.attributes=[colour,shape]"
    tiny = [key for key in TINY if "heads" not in overrides or not key.startswith("model.dim")]
    keys = *data, *tiny, "data.split_column=split", *overrides.split()
    assert tirg.train("table.yaml", *keys, f"output={tmp_path / 'run'}").result.metrics["R@50"] > 50


class Added(Composer):
    def __init__(self, width, config):
        super().__init__(width, config)
        self.project = to_width(width, config)

    def forward(self, image, text):
        return image + self.project(text)


def test_the_config_takes_a_pretrained_text_encoder_and_a_classical_retriever(table, tmp_path):
    data = f"data.file={table}", "data.image_column=sku", "data.attributes=[colour,shape]"
    bert = f"model.text_encoder={write_hub_model(tmp_path / 'bert', 'bert')}"
    fisher = "retriever=fisher-svm", "data.image_size=32", *SMALL["fisher-svm"]
    for name, keys in (("bert-run", (*TINY, bert)), ("fisher", fisher)):
        metrics = tirg.train("table.yaml", *data, *keys, f"output={tmp_path / name}").result.metrics
        assert "two changes R@10" in metrics
        assert "text alone R@10" not in metrics
    assert metrics["two changes plain words"] > metrics["two changes image only"]
