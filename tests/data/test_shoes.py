import numpy as np
import pytest

import tirg
from tests.fixtures import COLOURS, TINY, benchmark, write_image, write_json


def triplet(source, target):
    return {"ReferenceImageName": source, "ImageName": target, "RelativeCaption": " is darker "}


@pytest.fixture
def root(tmp_path):
    """The last test image is in no triplet, and the last triplet's source is its own target."""
    root, rng, records = tmp_path / "shoes", np.random.default_rng(0), []
    for side, numbers in (("train", range(12)), ("eval", range(12, 18))):
        names = [f"img_womens_clogs_{n}.jpg" for n in numbers]
        for n, name in enumerate(names):
            write_image(root / f"womens_clogs/{n % 2}/{name}", COLOURS[n % 4], "bar", rng)
        (root / f"{side}_im_names.txt").write_text("\r\n".join(names))
        records += map(triplet, names[:-2], names[1:-1], strict=True)
    write_json(root / "relative_captions_shoes.json", [*records, triplet(names[0], names[0])])
    return root


def test_the_gallery_is_the_whole_list_and_the_source_is_no_candidate(root, tmp_path):
    counts = tirg.check_data("shoes.yaml", f"data.root={root}").counts
    assert [counts[f"{s} {n}"] for s in ("train", "test") for n in ("images", "queries")] == [12, 10, 6, 5]
    keys = "data.name=shoes", f"data.root={root}", f"output={tmp_path / 'run'}"
    result = tirg.train("fashion200k.yaml", "retriever=random", TINY[0], *keys).result
    first, *_, last = result.rankings()
    assert (first["source"], first["text"]) == ("womens_clogs/0/img_womens_clogs_12.jpg", "is darker")
    assert (first["answers"], len(first["ranking"])) == (["womens_clogs/1/img_womens_clogs_13.jpg"], 5)
    assert (last["answers"], last["rank"], result.metrics["R@10"]) == ([], None, pytest.approx(80))


def test_a_missing_image_a_repeated_name_and_a_triplet_across_the_splits_are_named(root):
    image = root / "womens_clogs/0/img_womens_clogs_12.jpg"
    content = image.read_bytes()
    image.unlink()
    (problem,) = tirg.check_data("shoes.yaml", f"data.root={root}").problems
    assert image.name in problem
    for copy in (image, root / image.name):
        copy.write_bytes(content)
    with pytest.raises(tirg.TirgError, match="Keep one image of that name"):
        benchmark("shoes", root=root).read("test")
    write_json(root / "relative_captions_shoes.json", [triplet("img_womens_clogs_0.jpg", image.name)])
    with pytest.raises(tirg.TirgError, match=r"record 0: .* should both be in"):
        benchmark("shoes", root=root).read("train")
