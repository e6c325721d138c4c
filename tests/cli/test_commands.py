import inspect
import subprocess
import sys

import pytest
from typer.main import get_command

import radiopipe
from radiopipe.cli.main import app

COMMANDS = get_command(app).commands


def run(*arguments, folder=None, flags=()):
    return subprocess.run(
        [sys.executable, *flags, "-m", "radiopipe", *arguments], cwd=folder, capture_output=True, text=True
    )


def imported(done):
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_a_function_that_takes_its_options(name):
    function = getattr(radiopipe, name.replace("-", "_"))
    assert {option.name for option in COMMANDS[name].params} <= set(inspect.signature(function).parameters)


def test_help_loads_no_numerical_library():
    done = run("--help", flags=["-X", "importtime"])
    assert all(name in done.stdout for name in COMMANDS)
    assert "typer" in imported(done)
    assert not imported(done) & {"numpy", "pydantic", "rich"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("extract missing.csv -o f.csv", "missing.csv does not exist"),
        ("extract twice.csv -o f.csv", "duplicate ID 'a'"),
        ("extract one.csv -o f.xlsx", "CSV file"),
        ("extract one.csv -o f.csv", "no column 'image'"),
        ("extract one.csv -o f.csv -p nope", "no such pipeline"),
        ("extract one.csv -o f.csv -j 0", "above 0"),
        ("select-and-fit one.csv -o out", "only one class"),
        ("select-and-fit one.csv -o out --seed -1", "--seed"),
        ("select-and-fit one.csv -o .", "not radiopipe's results"),
        ("run one.csv -o out --label nodes", "no column 'nodes'"),
        ("predict nowhere one.csv -o out", "nowhere"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, command, cause):
    (tmp_path / "twice.csv").write_text("case_id,image,mask\na,1,1\na,2,2\n")
    (tmp_path / "one.csv").write_text("case_id,label,size\na,1,0.5\nb,1,0.7\n")
    done = run(*command.split(), folder=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert done.stderr.startswith("Error: ") and cause in done.stderr
    assert len(list(tmp_path.iterdir())) == 2
