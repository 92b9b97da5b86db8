"""The commands that search: in a trained run's index, or for duplicates."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import tirg
from tirg.cli.commands import Overrides, RunFolder, app
from tirg.core.errors import from_extra
from tirg.reporting.tables import Table, printable
from tirg.runtime.distributed import is_main

IndexFolder = Annotated[Path, Argument(metavar="INDEX", help="The folder that `index` wrote.")]
ImageFolder = Annotated[Path, Argument(metavar="IMAGES", help="A folder of images, with subfolders.")]
Exclude = Annotated[list[str] | None, Option(metavar="GLOB", help="Files or folders to skip. Repeatable.")]
_CELL_WIDTH = 40


@app.command()
def export(
    run: Annotated[Path, Argument(metavar="RUN|INDEX", help="The folder that `train` or `index` wrote.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
    overrides: Overrides = None,
    queries: Annotated[Path | None, Option(metavar="FILE", help="Your own queries (source, text).")] = None,
    onnx: Annotated[bool, Option("--onnx", help="Write the encoders in ONNX instead of vectors.")] = False,
) -> None:
    """Write the vectors of a run's test split or of a whole index, for faiss."""
    tirg.export(run, out, *overrides or (), queries=queries, onnx=onnx)


@app.command()
def index(
    run: RunFolder,
    images: ImageFolder,
    out: Annotated[Path, Option(metavar="INDEX", help="The index to write, or to bring up to date.")],
    overrides: Overrides = None,
    table: Annotated[Path | None, Option(metavar="FILE", help="Metadata to return with each result.")] = None,
    image_column: Annotated[str | None, Option(metavar="NAME", help="The table's file name column.")] = None,
    exclude: Exclude = None,
    forget_missing: Annotated[
        bool, Option("--forget-missing", help="Go on even if a whole folder or many images are gone.")
    ] = False,
) -> None:
    """Index a folder of images. A later run encodes only the new and changed files."""
    done = tirg.index(
        run,
        images,
        out,
        *overrides or (),
        table=table,
        image_column=image_column,
        exclude=exclude,
        forget_missing=forget_missing,
    )
    if not is_main():
        return
    for _, problem in sorted(done.unreadable.items()):
        typer.echo(printable(problem))
    typer.echo(
        f"{out} holds {done.images:,} images: {done.encoded:,} encoded, "
        f"{done.images - done.encoded - done.moved:,} unchanged, {done.forgotten:,} forgotten, "
        f"{len(done.unreadable):,} unreadable{f', {done.moved:,} moved or copied' if done.moved else ''}."
    )


@app.command()
def search(
    index: IndexFolder,
    overrides: Overrides = None,
    image: Annotated[Path | None, Option(metavar="FILE", help="The query image.")] = None,
    text: Annotated[str, Option(help="What should change or, without an image, what to find.")] = "",
    k: Annotated[int, Option("-k", help="How many results.")] = 10,
    where: Annotated[
        list[str] | None,
        Option(metavar="FILTER", help="Such as colour=red, size!=S or 'price<=30'. Repeatable."),
    ] = None,
    one_per: Annotated[str | None, Option(metavar="COLUMN", help="One result per distinct value.")] = None,
    like: Annotated[list[str] | None, Option(metavar="ID", help="More like this ID. Repeatable.")] = None,
    unlike: Annotated[list[str] | None, Option(metavar="ID", help="Less like this ID. Repeatable.")] = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write the results here.")] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE", help="Draw the results into this image.")] = None,
) -> None:
    """Find the images that match an image and a change in words."""
    from tirg.reporting.sheet import MAX_IMAGES, Row, draw_sheet, write_sheet
    from tirg.search.filters import parse_filters
    from tirg.storage.files import write_json

    opened = tirg.Index(index, *overrides or ())
    filters = parse_filters(where or ())
    hits = opened.search(image, text, k, where=filters, one_per=one_per, like=like or (), unlike=unlike or ())
    for note in hits.reading.notes():
        typer.echo(printable(note), err=True)
    typer.echo(_table(hits) if hits.ids else "No image passes the filters, or the fusion rule.")
    if json:
        write_json(json, hits.rows())
    if sheet:
        shown = hits.ids[:MAX_IMAGES]
        rows = Row.wrapped(image, text, list(map(opened.path, shown)), opened.locate(shown, image, text))
        write_sheet(sheet, draw_sheet(f"{index.name}: the top results", rows))


@app.command()
def duplicates(
    images: ImageFolder,
    overrides: Overrides = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write the pairs here.")] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE", help="Draw the pairs into this image.")] = None,
    exclude: Exclude = None,
) -> None:
    """Find the images that are copies of each other, in whole or in part. No image is modified."""
    from tirg.reporting.sheet import write_sheet
    from tirg.storage.files import write_json

    found = tirg.duplicates(images, *overrides or (), exclude=exclude or ())
    groups = found.groups
    for group in groups:
        typer.echo("\n  ".join([f"{len(group)} images:", *map(printable, group)]))
    for link, path in sorted(found.same_file.items()):
        typer.echo(printable(f"{link} is the same file as {path}, and not a copy of it."))
    for _, problem in sorted(found.unreadable.items()):
        typer.echo(printable(problem))
    typer.echo(
        f"{len(found.pairs):,} pairs in {len(groups):,} groups among {len(found.images):,} images; "
        f"{len(found.unreadable):,} unreadable."
    )
    if json:
        write_json(json, found.rows())
    if sheet:
        write_sheet(sheet, found.sheet())


@app.command()
def serve(
    index: IndexFolder,
    overrides: Overrides = None,
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    host: Annotated[str, Option(help="The address to listen on. There is no login.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another host name to accept. Repeatable.")
    ] = None,
) -> None:
    """Serve a search page and a JSON API."""
    with from_extra("web"):
        from tirg.web.server import run_server
    run_server(tirg.Index(index, *overrides or ()), host, port, allow_host or [])


def _table(hits: tirg.Hits) -> str:
    lines = []
    for number, (id_, score, cells) in enumerate(zip(hits.ids, hits.scores, hits.columns, strict=True), 1):
        shortened = (c if len(c) <= _CELL_WIDTH else f"{c[: _CELL_WIDTH - 1]}…" for c in cells.values())
        lines.append([str(number), f"{score:.3f}", id_, *shortened])
    return Table(["rank", "score", "image", *hits.columns[0]], lines).terminal()
