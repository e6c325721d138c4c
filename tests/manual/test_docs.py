"""The manual's commands run, its pipelines load and its links lead somewhere."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from radiopipe import limits
from radiopipe.cli.main import app
from radiopipe.cohort.manifest import read_manifest
from radiopipe.cohort.table import read_table
from radiopipe.study.extraction.plan import plan_steps
from radiopipe.study.pipeline import load_pipeline, shipped_pipelines

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "data_manifests/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if not languages or language in languages]


def call(command, folder, **environment):
    program, *arguments = shlex.split(command, comments=True)
    start = [sys.executable] if program == "python" else [sys.executable, "-m", program]
    done = subprocess.run(
        [*start, *arguments], cwd=folder, capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def follow(page, folder):
    """Do as a reader would: save each file that the page shows, and type each command."""
    for language, text in blocks(ROOT / "docs" / page):
        if named := re.match(r"# file: (\S+)", text):
            (folder / named[1]).write_text(text, encoding="utf-8")
        elif language == "sh":
            for command in text.splitlines():
                call(command, folder)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    follow("tutorial.md", folder)
    return folder


def test_the_tutorial_ends_with_an_external_validation(tutorial):
    fitted, validated = (
        json.loads((tutorial / f"{name}/results.json").read_text()) for name in ("results", "validation")
    )
    assert list(fitted["models"]) == ["all", "shape"]
    assert validated["models"]["all"]["test"]["n"] == 20
    assert validated["models"]["all"]["cutoff"] == fitted["models"]["all"]["cutoff"]
    assert (tutorial / "validation/report.html").exists()


def test_the_example_provider_installs_and_runs(tutorial, tmp_path):
    follow("providers.md", tmp_path)
    call("pip install --no-deps --no-index --no-build-isolation --target site .", tmp_path)
    paths = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    manifest = (tutorial / "new/manifest.csv").as_posix()
    call(f"radiopipe extract '{manifest}' -p brightness.yaml -o features.csv", tmp_path, PYTHONPATH=paths)
    table = read_table(tmp_path / "features.csv")
    assert (table.features, table.values.shape) == (["mine.bright"], (20, 1))


@each_page
def test_commands_pipelines_and_links_are_valid(page, tmp_path):
    commands = get_command(app).commands
    for _, text in blocks(page):
        for line in re.findall(r"^(?:\$ )?radiopipe (.*)", text.replace("\\\n", " "), re.MULTILINE):
            name, *arguments = shlex.split(line, comments=True)
            chosen = commands[name].make_context(name, arguments).params.get("pipeline")
            assert not chosen or "." in chosen or chosen.isupper() or chosen in shipped_pipelines()
    for _, text in blocks(page, "yaml"):
        (tmp_path / "shown.yaml").write_text(text, encoding="utf-8")
        if "brightness" not in text:  # a package of the reader's
            assert load_pipeline(tmp_path / "shown.yaml").build_providers()
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                target
            )


def test_the_settings_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate_settings.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), (
        "run docs/generate_settings.py"
    )


def test_the_stated_limits_are_the_real_ones():
    text = (ROOT / "docs/large-cohorts.md").read_text(encoding="utf-8")
    assert [
        name
        for name, value in vars(limits).items()
        if name.startswith("MAX_") and f"| {value:,} " not in text
    ] == []


@pytest.mark.parametrize(
    "name", [name for name in shipped_pipelines() if (ROOT / f"data_manifests/{name}.csv").exists()]
)
def test_each_template_has_the_columns_that_its_pipeline_reads(name):
    pipeline, manifest = load_pipeline(name), read_manifest(ROOT / f"data_manifests/{name}.csv")
    assert manifest.has(pipeline.outcome.column)
    assert all(manifest.has(network.input.image) for network in pipeline.networks.values())
    untrained = [
        provider
        for provider in pipeline.build_providers()
        if pipeline.providers[provider.name]["type"] != "network"
    ]
    plan_steps(untrained, {name: entry["type"] for name, entry in pipeline.providers.items()}, manifest)
