import itertools
import json
import os

import pytest
from PIL import Image, ImageEnhance

import tirg
from tests.fixtures import SMALL, scene


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A folder for each scene. The first five also hold an altered copy."""
    root, backdrop = tmp_path_factory.mktemp("photos"), scene(99)
    backdrop.paste(scene(4).resize((132, 88)), (50, 30))
    copies = [
        scene(0).crop((40, 20, 180, 120)),
        scene(1).resize((110, 73)),
        ImageEnhance.Brightness(scene(2)).enhance(1.3),
        scene(3),
        backdrop,
    ]
    for number in range(12):
        (root / str(number)).mkdir()
        scene(number).save(root / f"{number}/a.png")
        if number < len(copies):
            copies[number].save(root / f"{number}/b.jpg", quality=30 if number == 3 else 90)
    return root


def test_copies_are_found_and_located_and_no_file_changes(photos, cli, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in photos.rglob("*")}
    status, output, _ = cli(
        "duplicates", photos, "--json", tmp_path / "p.json", "--sheet", tmp_path / "p.png"
    )
    pairs = json.loads((tmp_path / "p.json").read_text())
    assert (status, {(p["a"], p["b"]) for p in pairs}) == (
        0,
        {(f"{n}/a.png", f"{n}/b.jpg") for n in range(5)},
    )
    assert "5 pairs in 5 groups among 17 images" in output
    assert [p["score"] for p in pairs] == sorted((p["score"] for p in pairs), reverse=True)
    assert next(p["box_b"] for p in pairs if p["a"] == "4/a.png") == pytest.approx([50, 30, 182, 118], abs=15)
    assert next(p["box_a"] for p in pairs if p["a"] == "0/a.png") == pytest.approx([40, 20, 180, 120], abs=15)
    assert before == {path: path.stat().st_mtime_ns for path in photos.rglob("*")}
    assert Image.open(tmp_path / "p.png").height > 400


def test_without_verification_the_blocks_give_the_boxes(photos):
    pairs = tirg.duplicates(photos, "hashing.verify=false").pairs
    assert pairs[0].a[0] == pairs[0].b[0]
    assert all(0 <= left < right <= 192 for pair in pairs for left, _, right, _ in pair[3:])


def test_identical_blank_tiny_and_broken_files(tmp_path):
    for name in "abc":
        Image.new("RGB", (30, 20), "white").save(tmp_path / f"{name}.png")
    Image.new("RGB", (30, 20), "black").save(tmp_path / "black.png")
    Image.new("RGB", (1, 900)).save(tmp_path / "line.png")
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8")
    found = tirg.duplicates(tmp_path)
    assert [pair[:2] for pair in found.pairs] == list(itertools.combinations(["a.png", "b.png", "c.png"], 2))
    assert (found.groups, list(found.unreadable)) == ([["a.png", "b.png", "c.png"]], ["cut.jpg"])


def test_data_check_lists_what_spans_the_splits(photos, cli, tmp_path):
    rows = [f"{path.relative_to(photos)},c{n % 2},{'test' if path.name == 'b.jpg' and n < 4 else 'train'}"
            for n, path in enumerate(sorted(photos.glob("[0-4]/*")))]  # fmt: skip
    (tmp_path / "t.csv").write_text("\n".join(["image,colour,split", *rows]))
    keys = (
        f"data.file={tmp_path / 't.csv'}",
        f"data.root={photos}",
        "data.attributes=colour",
        "data.split_column=split",
    )
    status, output, _ = cli("data", "check", "--config", "table.yaml", *keys, "--duplicates")
    assert (status, "1/b.jpg is a near-duplicate of the training image 1/a.png" in output) == (0, True)
    assert "near-duplicate in training: 2." in output


def test_the_three_methods_are_compared(photos, tmp_path):
    run = tirg.train("duplicates.yaml", f"data.root={photos}", f"output={tmp_path / 'run'}")
    for method, count in itertools.product(("min-hash", "sim-min-hash", "psmh"), (200, 500, 1000)):
        assert run.result.metrics[f"{method}, {count} sketches, break-even"] >= 40


@pytest.mark.parametrize("method", ["min-hash", "sim-min-hash", "psmh"])
def test_as_a_retriever_it_ranks_a_copy_first(method, photos, tmp_path):
    keys = f"data.root={photos}", f"output={tmp_path / 'run'}", f"hashing.method={method}", "data.task=recall"
    first = {line["source"]: line["ranking"][0] for line in tirg.train("duplicates", *keys).result.rankings()}
    assert [first[f"{n}/b.jpg"] for n in range(4)] == [f"{n}/a.png" for n in range(4)]


def test_on_composed_queries_it_is_labelled_image_only(classical):
    assert "min-hash reads no text: this is an image-only baseline" in classical("min-hash").result.table()


def test_an_index_refuses_the_same_words_under_other_settings(classical, fashion, tmp_path):
    index = tirg.index(classical("min-hash"), fashion / "women/test", tmp_path / "index")
    keys = "retriever=min-hash", "data.image_size=32", *SMALL["min-hash"], "hashing.method=psmh"
    other = tirg.train("fashion200k", *keys, f"data.root={fashion}", f"output={tmp_path / 'other'}")
    with pytest.raises(tirg.TirgError, match="another model"):
        tirg.index(other, fashion / "women/test", index)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="It needs Linux's full device.")
def test_a_full_temporary_disk_is_named(photos, monkeypatch):
    monkeypatch.setattr("tirg.storage.spill.SpooledTemporaryFile", lambda _: open("/dev/full", "w+b"))  # noqa: SIM115
    with pytest.raises(tirg.TirgError, match="TMPDIR"):
        tirg.duplicates(photos)


@pytest.mark.parametrize("verify", ["true", "false"])
def test_shards_on_disk_give_the_pairs_that_memory_gives(photos, monkeypatch, verify):
    settings = f"hashing.verify={verify}", "hashing.threshold=0.0005"
    whole = tirg.duplicates(photos, *settings).pairs
    monkeypatch.setattr("tirg.storage.spill._IN_MEMORY", 1)
    monkeypatch.setattr("tirg.retrievers.near_duplicates._SKETCHES_PER_SHARD", 3000)
    monkeypatch.setattr("tirg.classical.hashing.sketches._CHUNK_COLLISIONS", 500)
    monkeypatch.setattr("tirg.runtime.progress.CHUNK", 4)
    assert tirg.duplicates(photos, *settings).pairs == whole != []
