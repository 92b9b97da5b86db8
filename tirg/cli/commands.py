"""The commands that train, evaluate and compare. Each calls the Python API and prints the result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import typer
from typer import Argument, Option

import tirg
from tirg.config import load_config
from tirg.config.sweeps import load_sweep
from tirg.reporting.tables import printable
from tirg.runtime.distributed import is_main
from tirg.runtime.signals import Stopped

app = typer.Typer(
    help=tirg.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
data = typer.Typer(help="Inspect a data set.", no_args_is_help=True)
app.add_typer(data, name="data")

ConfigName = Annotated[Path, Option("--config", help="A YAML file, or the name of a shipped one.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Changes to the config.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="The folder that `train` wrote.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Write a report with curves and images here.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write the table as Markdown here.")]
Latex = Annotated[Path | None, Option(metavar="FILE", help="Write the table as LaTeX here.")]
Csv = Annotated[Path | None, Option(metavar="FILE", help="Write every metric as CSV here.")]


@contextmanager
def _exit_on_stop(advice: str) -> Iterator[None]:
    try:
        yield
    except Stopped as stop:
        typer.echo(f"{stop} {advice}", err=True)
        raise typer.Exit(130) from None


@app.command()
def train(
    config: ConfigName = Path("demo.yaml"),
    overrides: Overrides = None,
    resume: Annotated[bool, Option("--resume", help="Continue from the last checkpoint, if any.")] = False,
    callback: Annotated[
        str | None,
        Option(metavar="MODULE:FUNCTION", help="Call this with TensorBoard's scalars and the step."),
    ] = None,
) -> None:
    """Train a retriever, then report its recall."""
    load_config(config, overrides or ())  # A misspelt key is reported at once, before torch is loaded.
    function = _imported(callback) if callback else None
    with _exit_on_stop("Add --resume to the command to continue."):
        trained = tirg.train(config, *overrides or (), resume=resume, callback=function)
    if trained.result and is_main():
        typer.echo(trained.result.table())


@app.command("eval")
def evaluate(
    run: RunFolder,
    overrides: Overrides = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write the result here.")] = None,
    rankings: Annotated[Path | None, Option(metavar="FILE", help="Write each query's top 50 here.")] = None,
) -> None:
    """Report a run's recall on the test split."""
    from tirg.storage.files import write_json, write_json_lines

    result = tirg.evaluate(run, *overrides or ())
    if not is_main():
        return
    typer.echo(result.table())
    if json:
        write_json(json, result.summary())
    if rankings:
        write_json_lines(rankings, result.rankings())


@app.command()
def compare(
    runs: Annotated[
        list[str], Argument(metavar="RUN... [KEY=VALUE]...", help="Runs, rankings files and overrides.")
    ],
    html: Html = None,
    markdown: Markdown = None,
    latex: Latex = None,
    csv: Csv = None,
) -> None:
    """Compare runs' recall, with intervals and significance tests."""
    overrides = [given for given in runs if "=" in given and not Path(given).exists()]
    paths = [given for given in runs if given not in overrides]
    _report(tirg.compare(paths, *overrides), html, markdown, latex, csv)


@app.command()
def sweep(
    file: Annotated[Path, Argument(metavar="LIST", help="A YAML list of methods, or a shipped list's name.")],
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder for the runs.")] = None,
    html: Html = None,
    markdown: Markdown = None,
    latex: Latex = None,
    csv: Csv = None,
) -> None:
    """Train a list of methods over several seeds, and compare them. It continues where it stopped."""
    load_sweep(file, overrides or (), out)
    with _exit_on_stop("Repeat the command to continue."):
        _report(tirg.sweep(file, *overrides or (), out=out), html, markdown, latex, csv)


@data.command()
def check(
    config: ConfigName,
    overrides: Overrides = None,
    duplicates: Annotated[bool, Option("--duplicates", help="Find near-duplicates across splits.")] = False,
) -> None:
    """Compare a data set's counts with the official ones, and list every bad image."""
    load_config(config, overrides or ())
    report = tirg.check_data(config, *overrides or (), duplicates=duplicates)
    typer.echo(f"{'':14}{'found':>9}{'official':>10}")
    for name, count in report.counts.items():
        official = report.official.get(name)
        verdict = "" if official is None else f"{official:10,}  {'same' if count == official else 'differs'}"
        typer.echo(f"{name:14}{count:9,}{verdict}")
    for seen, tested, score in report.near_duplicates:
        typer.echo(printable(f"{tested} is a near-duplicate of the training image {seen} ({score:.2f})"))
    if duplicates:
        count = len({tested for _, tested, _ in report.near_duplicates})
        typer.echo(f"Test images with a near-duplicate in training: {count:,}.")
    for line in [*report.problems, *(f"{image}: in both splits" for image in report.shared)]:
        typer.echo(line)
    if report.problems or report.shared:
        raise tirg.TirgError(
            f"Missing or unreadable: {len(report.problems):,}. In both splits: {len(report.shared):,}. "
            "Fix them; data.skip_bad_images=true leaves out the missing and unreadable ones."
        )
    typer.echo("Every image is readable.")


def _imported(name: str) -> Callable[..., object]:
    try:
        function = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise tirg.TirgError(f"Cannot import --callback {name}: {error}. Is it on PYTHONPATH?") from error
    if not callable(function):
        raise tirg.TirgError(f"--callback {name} is not a function. Name one as MODULE:FUNCTION.")
    return function


def _report(comparison: tirg.Comparison, *files: Path | None) -> None:
    from tirg.evaluation.comparison import LEGEND
    from tirg.evaluation.report import report
    from tirg.evaluation.verdict import verdict
    from tirg.storage.files import write_bytes

    if not is_main():
        return
    table = comparison.table()
    typer.echo(f"{table.terminal()}\n{LEGEND}\n{verdict(comparison)}")
    renderers = (lambda: report(comparison), table.markdown, table.latex, comparison.numbers().csv)
    for file, render in zip(files, renderers, strict=True):
        if file:
            write_bytes(file, render().encode(errors="replace"))
