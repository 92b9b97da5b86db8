"""Input at the edges, for every retriever."""

import io
import random
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import tirg
from tests import fixtures
from tests.fixtures import TINY, benchmark, python
from tests.test_stored import STORED
from tirg.config.registry import RETRIEVERS
from tirg.core.text import MAX_TEXT, words
from tirg.data.images.reading import Frame, jpeg_thumbnail

PHOTO = STORED / "format-1/photos/red-bar.png"


@pytest.mark.parametrize("kind", [*RETRIEVERS, "towers", "table", "table-pretrained"])
def test_any_text_and_any_shape_of_image_gets_an_answer(kind):
    index = tirg.Index(STORED / "format-2" / kind)
    texts = [
        "",
        " ",
        "?!",
        "zzz qqq",
        "赤を青に",
        "أزرق",
        "👗",
        "\0",
        "\udc80 blue",
        "blue " * (MAX_TEXT // 5),
    ]
    photos = [Image.new("RGB", size, "red") for size in ((1, 1), (5000, 1), (2, 3000))]
    for photo, text in [(PHOTO, text) for text in texts] + [(photo, "blue") for photo in photos]:
        hits = index.search(photo, text, k=10**12)
        assert (len(set(hits.ids)), np.isfinite(hits.scores).all()) == (12, True), text


def test_a_text_without_a_known_word_asks_for_look_alikes(index):
    hits = index.search(PHOTO, "zzz qqq")
    assert (hits.ids, hits.unknown_words) == (index.search(PHOTO).ids, ["zzz", "qqq"])


def test_chinese_and_japanese_are_read_by_character():
    assert words("把XL改成蓝色, ｶﾞ") == ("把", "xl", "改", "成", "蓝", "色", "ガ")


def test_a_text_past_the_limit_is_refused_wherever_it_comes_from(trained, train, own_fashion, tmp_path):
    long = "very " * 20_000
    with pytest.raises(tirg.TirgError, match="Text 2 has 100,000 characters"):
        tirg.Model(trained).embed([PHOTO] * 2, ["red", long])
    (tmp_path / "t.csv").write_text(f"source,text,target\nred-bar-0,{long},blue-bar-0")
    with pytest.raises(tirg.TirgError, match=r"a query on red-bar-0\.jpeg has 99,999"):
        train(f"data.root={own_fashion}/women/test", f"data.file={tmp_path}/t.csv", config="triplets-resnet")
    labels = own_fashion / "labels/all_train_detect_all.txt"
    labels.write_text(labels.read_text().replace("red bar", long, 1))
    with pytest.raises(tirg.TirgError, match=r"caption of women/train/red-bar-0\.jpeg has"):
        train(f"data.root={own_fashion}")


def test_too_many_pixels_are_refused_from_the_header(index):
    png = PHOTO.read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png[24:29]
    with pytest.raises(tirg.TirgError, match="pixels"):
        index.search(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


@pytest.mark.parametrize("size", [(1000, 1000), (1700, 400), (400, 1700)])
def test_within_gives_a_jpeg_the_size_of_its_png(size, tmp_path):
    for name in ("a.jpg", "a.png"):
        Image.new("RGB", size).save(tmp_path / name)
    jpeg, png = (Frame((400, 300), "within").pixels(tmp_path / name).shape for name in ("a.jpg", "a.png"))
    assert jpeg == pytest.approx(png, abs=1)


@pytest.mark.parametrize(("size", "shrunk"), [((1, 900), (1, 40)), ((900, 1), (30, 1)), ((9, 7), (9, 7))])
def test_a_shrunk_strip_keeps_a_pixel(size, shrunk):
    strip = Image.new("RGB", size).copy
    assert Frame((40, 30), "within").pixels(strip).shape == (*shrunk[::-1], 3)
    assert Image.open(io.BytesIO(jpeg_thumbnail(strip, (40, 30), 80))).size == shrunk


def test_a_query_with_no_valid_target_is_a_miss_and_is_counted(classes, tmp_path):
    root = shutil.copytree(classes, tmp_path / "classes")
    (root / "lonely").mkdir()
    shutil.copy(PHOTO, root / "lonely")
    where = f"data.root={root}", f"output={tmp_path / 'run'}"
    result = tirg.train("corel-feedback", "retriever=random", "feedback.rounds=0", *where).result
    assert "no valid target, which count as misses: 1." in result.table()
    assert result.metrics["R@50"] < 100


@pytest.mark.parametrize("file", ["labels/all_train_detect_all.txt", "test_queries.txt"])
def test_an_empty_split_is_named(file, train, own_fashion):
    (own_fashion / file).write_text("")
    with pytest.raises(tirg.TirgError, match=r"split has no (readable images|queries)"):
        train(f"data.root={own_fashion}")


@pytest.mark.parametrize(
    "overrides", [["train.batch=7", "train.steps=19"], ["train.batch=200"], ["loss.k=999"]]
)
def test_no_batch_is_too_small_or_too_large(overrides, train):
    """119 of the 120 images fill 17 batches of 7, and there are 12 captions."""
    assert train(*overrides).result.metrics["R@50"] > 0


def test_recall_is_the_same_for_any_batch_workers_and_order(trained, own_fashion, monkeypatch, tmp_path):
    run, labels = (
        shutil.copytree(trained.folder, tmp_path / "run"),
        own_fashion / "labels/all_test_detect_all.txt",
    )
    labels.write_text("\n".join(reversed(labels.read_text().splitlines())))
    monkeypatch.setattr("tirg.retrievers.neural.NeuralRetriever._batch_size", lambda _: 7)
    again = tirg.evaluate(run, f"data.root={own_fashion}", "data.workers=2")
    assert (again.fingerprint, again.metrics) == (trained.result.fingerprint, trained.result.metrics)


def test_spawned_workers_backslashes_and_an_ascii_locale(train, own_fashion, tmp_path):
    """As on Windows."""
    for file in (*own_fashion.glob("labels/*"), own_fashion / "test_queries.txt"):
        text = file.read_text().replace("/", "\\").replace("\tgreen", "\tgrün")
        file.write_text(text, "utf-8", newline="\r\n")
    script = "import multiprocessing as m, tirg.cli, tirg.runtime.workers as w\n"
    script += "w._CONTEXT = m.get_context('spawn'); tirg.cli.main('train')"
    where = f"data.root={own_fashion}", f"output={tmp_path / 'spawned'}", "data.workers=1"
    strict = "-X", "warn_default_encoding", "-W", "always::EncodingWarning"
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ran = python(*strict, "-c", script, "--config", "fashion200k", *TINY, *where, env=locale)
    assert ran.stdout == train(f"data.root={own_fashion}").result.table() + "\n", ran.stderr
    assert f"{fixtures.ROOT / 'tirg'}/" not in ran.stderr


@pytest.mark.parametrize(
    ("name", "write", "pattern"),
    [
        ("voc", fixtures.write_voc, "ImageSets/Main/*_test.txt"),
        ("cirr", fixtures.write_cirr, "*/*val.json"),
        ("fashioniq", fixtures.write_fashioniq, "*/*val.json"),
        ("bags", lambda root: root.mkdir() or fixtures.write_bags(root / "bags"), "bags"),
    ],
)
def test_a_mangled_label_file_is_read_or_refused(name, write, pattern, tmp_path):
    write(root := tmp_path / name)
    options = {"file": root / "bags"} if name == "bags" else {"root": root}
    files, rng, refused = sorted(root.glob(pattern)), random.Random(0), 0
    pieces = [b"", b" ", b"\n", b",", b'"', b"null", b"[]", b"-", b"1e999", b"\xff", b"\0", b"../"]
    for _ in range(150):
        whole = (file := rng.choice(files)).read_bytes()
        at = rng.randrange(len(whole))
        file.write_bytes(whole[:at] + rng.choice(pieces) + whole[at + rng.choice([0, 1, 5, 10**6]) :])
        try:
            benchmark(name, **options).read("test")
        except tirg.TirgError:
            refused += 1
        file.write_bytes(whole)
    assert 0 < refused < 150


@pytest.mark.parametrize("mode", ["F", "I"])
def test_32_bit_images_are_named_instead_of_turning_black(mode, tmp_path):
    Image.new(mode, (9, 9), 1).save(tmp_path / "deep.tif")
    with pytest.raises(tirg.TirgError, match=r"deep\.tif: its 32-bit values"):
        Frame((16, 16), "crop").pixels(tmp_path / "deep.tif")
