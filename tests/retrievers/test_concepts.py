import json
import random

import numpy as np
import pytest
import torch
from PIL import Image

import tirg
from tests.fixtures import SMALL, benchmark
from tirg.data.queries.wordings import ONE_CHANGE
from tirg.retrievers.base import load_retriever
from tirg.retrievers.concepts.expressions import parse
from tirg.retrievers.concepts.grammars import Scenes, Words
from tirg.retrievers.concepts.lexicon import Lexicon
from tirg.storage.runs import open_run

LEXICON = Lexicon(["bus", "car", "navy", "navy-blue", "black and white"])
P = [0.9, 0.5, 0.2, 0.4, 0.1]
BOTH = ["fisher-svm", "mil-svm"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bus", 0.9),
        ("Bus and CAR", 0.45),
        ("bus OR car", 0.95),
        ("bus NOT car", 0.45),
        ("bus && !navy -car", 0.36),
        ("navy OR bus AND NOT car", 1 - 0.8 * 0.55),
        ("NOT(bus OR car)", 0.05),
        ("navy blue bus", 0.36),
        ("navy, bus", 0.18),
        ("bus & “black and white”", 0.09),
    ],
)
def test_expressions(text, expected):
    assert parse(text, LEXICON).probability(torch.tensor([P])).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bus AND cra", r"cra \(character 9\).*Did you mean car"),
        ("bus AND", "a concept at character 8, but found the end"),
        ("(bus OR car", "closing bracket at character 12"),
        ("bus) car", "character 4"),
        ("OR bus", "character 1, but found OR"),
        ("navy-bus", "no concept"),
        ("(" * 999, "50 deep"),
    ],
)
def test_a_broken_expression_is_told_with_its_place(text, message):
    with pytest.raises(tirg.TirgError, match=message):
        parse(text, LEXICON)


def test_random_expressions_agree_with_pythons_logic_or_are_refused():
    rng, parsed = random.Random(0), 0
    for _ in range(4000):
        text = " ".join(rng.choices(["bus", "car", "and", "or", "not", "(", ")"], k=rng.randint(1, 7)))
        try:
            value = parse(text, LEXICON).probability(torch.tensor([[1.0, 0, 0, 0, 0]])).item()
            compiled = compile(
                text.replace("bus (", "!").replace("car (", "!").replace(") (", "!"), "", "eval"
            )
        except tirg.TirgError, SyntaxError:  # Python has no terms side by side.
            continue
        parsed += 1
        assert value == eval(compiled, {"bus": True, "car": False}), text
    assert parsed > 200


@pytest.mark.parametrize(
    "text",
    [
        "replace navy with navy blue",
        "Navy-blue instead of the navy",
        "not navy but navy blue, please",
        "instead of navy, navy blue",
    ],
)
def test_a_text_gains_and_loses_and_the_source_says_what_to_keep(text):
    weights = Words(LEXICON, [[], [], [], [4], []]).weights(np.array(P), text)
    assert weights.tolist() == [0.9, 0.5, -1, 1, 0]


def test_on_known_scenes_an_edit_gives_the_targets_concepts():
    split = benchmark("css-generated", scenes=40).read("test")
    names = sorted({name for item in split.items for name in item.concepts})
    truth = {key: np.isin(names, item.concepts) for item in split.items for key in (item.id, item.label)}
    grammar = Scenes(Lexicon(names), [])
    for query in split.queries:
        weights = grammar.weights(truth[query.source].astype(np.float32), query.text)
        sure = np.abs(weights) == 1
        assert ((weights > 0) == truth[query.target])[sure].all(), query.text
        assert sure.all() or query.text.startswith("add")


@pytest.mark.parametrize("name", BOTH)
def test_it_learns_composed_queries_and_answers_expressions(name, classical, fashion, cli, tmp_path):
    assert classical(name).result.metrics["R@1"] > 60  # Chance is 8.
    index = tirg.index(classical(name), fashion / "women/test", tmp_path / "index")
    files = "--json", tmp_path / "found.json", "--sheet", tmp_path / "found.png"
    assert cli("search", index.folder, "--text", "(red OR blue) AND NOT bar", *files)[0] == 0
    found = [hit["id"].split("-")[:2] for hit in json.loads((tmp_path / "found.json").read_text())]
    assert all(colour in ("red", "blue") and shape != "bar" for colour, shape in found)
    outlined = (np.asarray(Image.open(tmp_path / "found.png")) == (0xF0, 0x20, 0x8A)).all(2).any()
    assert outlined == (name == "mil-svm")
    assert tirg.Index(index).search(text="red disc", k=1).ids[0].startswith("red-disc")
    status, _, errors = cli("search", index.folder, "--text", "red AND disk")
    assert (status, "Did you mean disc?" in errors) == (2, True)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("data", ["mitstates", "css"])
def test_it_runs_on_the_other_layouts_and_says_when_it_sampled(name, data, request, tmp_path):
    where = f"data.root={request.getfixturevalue(data)}", f"output={tmp_path / 'run'}"
    run = tirg.train(
        data, f"retriever={name}", "data.image_size=32", "concepts.images=24", *SMALL[name], *where
    )
    assert f"learned from 24 of {run.result.record['training']['images']} images" in run.result.table()
    if data == "mitstates":
        assert run.result.metrics["adjective R@1"] > 80  # The source's own adjective must go, unnamed.


def test_mils_stored_arrays_decide_as_its_fitted_models_did(fashion, tmp_path, monkeypatch):
    from tirg.retrievers import mil

    models = []

    class Kept(mil.Scpmk):
        def _fit(self):
            super()._fit()
            models.append(self)

    monkeypatch.setattr(mil, "Scpmk", Kept)
    where = f"data.root={fashion}", f"output={tmp_path / 'run'}", "eval.after_training=false"
    retriever = load_retriever(
        open_run(tirg.train("fashion200k", "retriever=mil-svm", *SMALL["mil-svm"], *where).folder)
    )
    bags, (mean, deviation) = models[0]._collection.bags, retriever._model["scaling"]
    stored = retriever._decisions(bags._replace(instances=bags.instances * deviation + mean)).numpy()
    for model in models:
        assert np.abs(stored.T - model.decide(np.arange(len(stored)))).mean(1).min() < 1e-3


def test_data_without_concepts_is_refused(classes, tmp_path):
    with pytest.raises(tirg.TirgError, match="learns concepts"):
        tirg.train(
            "corel-feedback", "retriever=fisher-svm", f"data.root={classes}", f"output={tmp_path / 'r'}"
        )


@pytest.mark.parametrize("wording", [wording for wording in ONE_CHANGE if "{old}" in wording])
def test_every_shipped_wording_is_read_the_right_way_round(wording):
    assert Words(LEXICON, [[]] * 5).weights(np.zeros(5), wording.format(old="bus", new="car"))[
        :2
    ].tolist() == [-1, 1]


def test_calibration_gets_examples_of_nouns_and_the_classifiers_see_flat_drawings(
    mitstates, css, tmp_path, monkeypatch
):
    given = []

    def learn(_, images, labels, held):
        given.append((labels, held))
        raise StopIteration

    monkeypatch.setattr("tirg.retrievers.fisher.FisherRetriever.learn", learn)
    for name, root, *keys in (("mitstates", mitstates), ("css", css, "data.source=2d")):
        with pytest.raises(StopIteration):
            tirg.train(
                name,
                "retriever=fisher-svm",
                *keys,
                f"data.root={root}",
                f"output={tmp_path / name}",
            )
    (labels, held), (scenes, _) = given
    assert (labels[~held] > 0).any(0).all()
    assert len(scenes) == 76 + 4
