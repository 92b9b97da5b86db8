import json

import faiss
import numpy as np
import pytest
from PIL import Image

import tirg


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_plain_faiss_gives_the_harnesss_recall(train, cli, tmp_path):
    run, out = train(), tmp_path / "out"
    assert cli("export", run.folder, "--out", out, "precision=float32")[0] == 0
    ids, queries = (out / "gallery.txt").read_text().splitlines(), lines(out / "queries.jsonl")
    vectors = np.load(out / "queries.npy")
    for array in (vectors, np.load(out / "gallery.npy")):
        assert (array.dtype, array.flags.c_contiguous) == (np.float32, True)
        np.testing.assert_allclose(np.linalg.norm(array, axis=1), 1, atol=1e-5)
    _, found = faiss.read_index(str(out / "gallery.faiss")).search(vectors, 51)
    ranked = [[ids[i] for i in row if ids[i] != q["source"]] for row, q in zip(found, queries, strict=True)]
    for k in (1, 5, 10, 50):
        hit = [bool(set(row[:k]) & set(q["targets"])) for row, q in zip(ranked, queries, strict=True)]
        assert 100 * np.mean(hit) == pytest.approx(run.result.metrics[f"R@{k}"])
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["dimension"], manifest["metric"], manifest["model"]["composer"]) == (
        32,
        "inner_product",
        "tirg",
    )


def test_a_users_own_queries_are_embedded_as_python_embeds_them(trained, fashion, tmp_path):
    photo = fashion / "women/test/red-bar-0.jpeg"
    Image.open(photo).save(tmp_path / "mine.png")
    (tmp_path / "q.csv").write_text(
        "source,text\nmine.png,replace red with blue\ntest/red-bar-0,replace bar with disc"
    )
    tirg.export(trained, tmp_path / "out")
    tirg.export(trained, tmp_path / "out", queries=tmp_path / "q.csv")
    texts = [query["text"] for query in lines(tmp_path / "out/queries.jsonl")]
    expected = tirg.Model(trained).embed([Image.open(photo), str(photo)], texts)
    np.testing.assert_allclose(np.load(tmp_path / "out/queries.npy"), expected, atol=1e-4)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.png", "out", "q.csv"]


def test_other_files_are_never_replaced(trained, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    with pytest.raises(tirg.TirgError, match="holds other files"):
        tirg.export(trained, tmp_path)


def test_a_failed_export_leaves_the_earlier_one_whole(trained, tmp_path, monkeypatch):
    tirg.export(trained, tmp_path / "out")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    monkeypatch.setattr(faiss, "write_index", lambda *_: open(tmp_path / "no/such"))  # noqa: SIM115
    with pytest.raises(tirg.TirgError, match="Cannot write"):
        tirg.export(trained, tmp_path / "out", "precision=bfloat16")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_retriever_without_vectors_cannot_export_but_can_search(fashion, tmp_path):
    run = tirg.train(
        "fashion200k.yaml", "retriever=random", f"data.root={fashion}", f"output={tmp_path / 'run'}"
    )
    with pytest.raises(tirg.TirgError, match="retriever=random has no embeddings"):
        tirg.export(run, tmp_path / "out")
    index = tirg.Index(tirg.index(run, fashion, tmp_path / "index"))
    assert len(index.search(fashion / "women/test/red-bar-0.jpeg", "blue").ids) == 10
