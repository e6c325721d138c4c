"""The commands and their arguments. Each calls the Python function of the same name."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import radiopipe
from radiopipe.cli.shell import call

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # its tracebacks would show variables, and so patients' data
    rich_markup_mode=None,  # plain help starts in half the time
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _text(flags: str, metavar: str, text: str) -> object:
    return Option(*flags.split(), metavar=metavar, help=text, show_default=False)


_PIPELINE = "A pipeline file, a shipped pipeline's name, or a pyradiomics parameter file."
Manifest = Annotated[
    Path, Argument(metavar="MANIFEST", help="A CSV or Excel sheet with one row for each case.")
]
Folder = Annotated[Path, _text("-o --output", "DIR", "The folder for the results.")]
Pipeline = Annotated[str | None, _text("-p --pipeline", "PIPELINE", _PIPELINE)]
Jobs = Annotated[int | None, _text("-j --jobs", "N", "Cores to use. Default: all that memory allows.")]
Seed = Annotated[int | None, _text("--seed", "N", "Seeds the split and the folds. Default: 0.")]
Label = Annotated[str | None, _text("--label", "COLUMN", "The outcome's column. Default: label.")]
Positive = Annotated[str | None, _text("--positive", "CLASS", "The positive class, where it is not evident.")]
Outcomes = Annotated[Path | None, _text("--outcomes", "SHEET", "A sheet of outcomes, joined by ID.")]
Encoding = Annotated[
    str | None, _text("--encoding", "NAME", "For sheets that are not Unicode, such as cp1252.")
]
Cluster = Annotated[str | None, _text("--cluster", "ADDRESS", "Extract on this Dask scheduler's workers.")]
TimeLimit = Annotated[
    float | None, _text("--time-limit", "SECONDS", "Fail a case after this long. Default: 3600.")
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"radiopipe {radiopipe.__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """From scans, masks and a sheet of outcomes to a validated model and a report for clinicians.

    Exit status: 0 done; 1 done, but some cases failed; 2 bad input or usage.
    """


@app.command()
def demo(
    output: Annotated[Path | None, _text("-o --output", "DIR", "Default: radiopipe-demo.")] = None,
    jobs: Jobs = None,
) -> None:
    """Run the DCE-MRI study on a synthetic cohort."""
    call("demo", **locals())


@app.command()
def scan(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="An export of images and masks.")],
    output: Annotated[Path, _text("-o --output", "CSV", "The manifest to write.")],
) -> None:
    """Draft a manifest from a folder of images and masks."""
    call("scan", **locals())


@app.command()
def check(
    manifest: Manifest,
    pipeline: Pipeline = None,
    output: Annotated[Path | None, _text("-o --output", "DIR", "Where to write the contact sheet.")] = None,
    jobs: Jobs = None,
    encoding: Encoding = None,
) -> None:
    """List every problem of a manifest, and draw each mask on its image."""
    call("check", **locals())


@app.command()
def extract(
    manifest: Manifest,
    output: Annotated[Path, _text("-o --output", "CSV", "The feature table to write.")],
    pipeline: Pipeline = None,
    jobs: Jobs = None,
    encoding: Encoding = None,
    cluster: Cluster = None,
    time_limit: TimeLimit = None,
) -> None:
    """Compute features for each case of a manifest."""
    call("extract", **locals())


@app.command()
def select_and_fit(
    table: Annotated[
        Path, Argument(metavar="TABLE", help="A feature table: radiopipe's, FAE's or pyradiomics's.")
    ],
    output: Folder,
    pipeline: Pipeline = None,
    outcomes: Outcomes = None,
    label: Label = None,
    positive: Positive = None,
    seed: Seed = None,
    jobs: Jobs = None,
    encoding: Encoding = None,
) -> None:
    """Select features, fit and validate a model, and write the report."""
    call("select_and_fit", **locals())


@app.command()
def predict(
    model_dir: Annotated[Path, Argument(metavar="MODEL_DIR", help="A results folder with model.json.")],
    table_or_manifest: Annotated[
        Path, Argument(metavar="TABLE_OR_MANIFEST", help="A feature table, a manifest or a folder of images.")
    ],
    output: Folder,
    outcomes: Outcomes = None,
    label: Label = None,
    positive: Positive = None,
    jobs: Jobs = None,
    encoding: Encoding = None,
) -> None:
    """Apply a model to new cases; with labels, validate it."""
    call("predict", **locals())


@app.command()
def compare(
    scores: Annotated[
        Path, Argument(metavar="SCORES", help="A sheet of scores or yes/no calls, with outcomes.")
    ],
    output: Folder,
    pipeline: Pipeline = None,
    label: Label = None,
    positive: Positive = None,
    columns: Annotated[
        list[str] | None, _text("--columns", "A,B", "The columns to compare. Default: all.")
    ] = None,
    any_of: Annotated[
        list[str] | None,
        _text("--or", "[NAME=]A,B", "Add a rule that is positive when any of these columns is."),
    ] = None,
    cutoff: Annotated[
        float | None, _text("--cutoff", "X", "A fixed cutoff. Default: Youden's, cross-validated.")
    ] = None,
    interval: Annotated[
        str | None, _text("--interval", "METHOD", "logit (default), delong, percentile or bca.")
    ] = None,
    seed: Seed = None,
    encoding: Encoding = None,
) -> None:
    """Evaluate and compare readers' or other models' scores."""
    call("compare", **locals())


@app.command()
def train(
    manifest: Manifest,
    pipeline: Annotated[str, _text("-p --pipeline", "PIPELINE", "A pipeline with a 'networks' section.")],
    output: Folder,
    positive: Positive = None,
    seed: Seed = None,
    encoding: Encoding = None,
) -> None:
    """Train a pipeline's networks."""
    call("train", **locals())


@app.command()
def run(
    manifest: Manifest,
    output: Folder,
    pipeline: Pipeline = None,
    label: Label = None,
    positive: Positive = None,
    seed: Seed = None,
    jobs: Jobs = None,
    encoding: Encoding = None,
    cluster: Cluster = None,
    time_limit: TimeLimit = None,
) -> None:
    """Do all that a pipeline asks: train, extract, select and fit."""
    call("run", **locals())


def main() -> None:
    """The entry point."""
    app(prog_name="radiopipe")
