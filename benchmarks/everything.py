"""Times every command, the Python API and the page for each retriever, at one size and at ten times that.

    python benchmarks/everything.py ROOT [--images 1000] [--retrievers neural fisher-svm ...]

ROOT is in Fashion200k's layout. A sample of its images becomes a table, of which a fifth is the test
split. The neural budget grows with the data. It prints Markdown: seconds and peak GB for a command, and
the median of 20 calls for Python and the page. tower_indexing.py times the dual encoder.
"""

import argparse
import csv
import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from processes import Finished, python, serving, tirg

from tirg.config.registry import RETRIEVERS

CALLS, TEXT = 20, "replace black with blue"


def sample(root: Path, count: int, work: Path) -> list[Path]:
    lines = [line for file in sorted(root.glob("labels/*")) for line in file.read_text("utf-8").splitlines()]
    (work / "images").mkdir()
    with (work / "table.csv").open("w", encoding="utf-8", newline="") as table:
        rows = csv.writer(table)
        rows.writerow(["image", "caption"])
        for number, line in enumerate(random.Random(0).sample(lines, count)):
            path, _, caption = line.split("\t")
            (work / f"images/{number}.jpg").symlink_to(root.resolve() / path)
            rows.writerow([f"{number}.jpg", caption])
    return [work / f"images/{number}.jpg" for number in range(CALLS)]


def whole(finished: Finished) -> str:
    return f"{finished.seconds:.1f} s, {finished.peak_gb:.1f} GB"


def each(work: Callable[[Path], object], images: list[Path]) -> str:
    spans = []
    for image in images:
        start = time.perf_counter()
        work(image)
        spans.append(1000 * (time.perf_counter() - start))
    return f"{median(spans):.1f} ms"


def in_python(folder: Path, images: list[Path]) -> Iterator[tuple[str, str]]:
    import tirg

    index = tirg.Index(folder)
    yield "`Index.search`", each(lambda image: index.search(image, TEXT), images)
    if index.run.config.retriever.name != "random":
        marks = {"like": index.gallery.ids[:3], "unlike": index.gallery.ids[3:6]}
        yield "the same with marks", each(lambda image: index.search(image, TEXT, **marks), images)
    if index.run.config.retriever.name == "neural":
        model = tirg.Model(folder / "run")
        yield "`Model.embed`", each(lambda image: model.embed([image], [TEXT]), images)


def on_the_page(index: Path, images: list[Path]) -> Iterator[tuple[str, str]]:
    """What the page asks of the server: a search, and then a thumbnail for each result."""
    with serving(index) as ask:

        def search(image: Path) -> None:
            found = ask(f"/api/search?{urlencode({'text': TEXT, 'k': 24})}", image.read_bytes())
            for hit in json.loads(found)["results"]:
                ask(f"/api/image?{urlencode({'id': hit['id']})}")

        yield "the page: 24 results with their images", each(search, images)


def of_a_retriever(name: str, data: list[str], images: list[Path], work: Path) -> Iterator[tuple[str, str]]:
    run, index = work / name, work / f"{name}-index"
    yield (
        "`train`",
        whole(tirg("train", *data, f"retriever={name}", f"output={run}", "eval.after_training=0")),
    )
    yield "`eval`", whole(tirg("eval", run))
    if name == "neural":
        yield "`export`", whole(tirg("export", run, "--out", work / "export"))
    for job in ("`index`", "`index` again"):
        yield job, whole(tirg("index", run, work / "images", "--out", index))
    yield "`search`", whole(tirg("search", index, "--image", images[0], "--text", TEXT))
    yield from json.loads(python(__file__, "--python", index, *images).output)
    yield from on_the_page(index, images)


def at_size(root: Path, count: int, names: list[str], work: Path) -> Iterator[tuple[str, str, str]]:
    images = sample(root, count, work)
    keys = [f"data.file={work / 'table.csv'}", f"data.root={work / 'images'}", "data.caption_column=caption"]
    keys += ["data.name=table", "data.image_size=[80,60]"]
    data = ["--config", "fashion200k.yaml", *keys]
    yield "", "`--help`", whole(tirg("--help"))
    yield "", "a misspelt key", whole(tirg("train", "train.stepz=1", status=2))
    yield "", "`data check`", whole(tirg("data", "check", *data))
    for name in names:
        budget = [f"train.steps={count // 100}"] if name == "neural" else []
        yield from ((name, *timed) for timed in of_a_retriever(name, [*data, *budget], images, work))
    yield (
        "",
        "`compare --html`",
        whole(tirg("compare", *(work / n for n in names), "--html", work / "r.html")),
    )
    listed = "config: fashion200k\nseeds: [0, 1, 2]\nmethods: {chance: retriever=random}"
    (work / "list.yaml").write_text(listed, "utf-8")
    yield (
        "",
        "`sweep` of three `random`s",
        whole(tirg("sweep", work / "list.yaml", *keys, "--out", work / "s")),
    )
    yield "", "`duplicates`", whole(tirg("duplicates", work / "images"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--retrievers", nargs="+", default=[n for n in RETRIEVERS if n != "dual-encoder"])
    args = parser.parse_args()
    cells, sizes = defaultdict(list), (args.images, 10 * args.images)
    for count in sizes:
        with TemporaryDirectory() as work:
            for name, job, figure in at_size(args.root, count, args.retrievers, Path(work)):
                print(count, name, job, figure, file=sys.stderr)
                cells[name, job].append(figure)
    print(f"| Retriever | Job | {sizes[0]:,} images | {sizes[1]:,} images |\n|---|---|---|---|")
    for (name, job), figures in sorted(cells.items(), key=lambda cell: bool(cell[0][0])):
        print(f"| {name} | {job} | {' | '.join(figures)} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--python"]:  # Apart, since a child's peak memory starts at its parent's.
        print(json.dumps(list(in_python(Path(sys.argv[2]), list(map(Path, sys.argv[3:]))))))
    else:
        main()
