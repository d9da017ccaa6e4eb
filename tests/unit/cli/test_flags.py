import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import boustro
from boustro.cli.app import app
from boustro.cli.flags import add_flags, derive_flags, format_flag
from boustro.option_fields import declare_option

COMMANDS = typer.main.get_command(app).commands
PACKAGE_DIRECTORY = Path(boustro.__file__).parent

CORPUS = "source target encoding"
DEV = "dev dev-target source-lang target-lang"
RUNTIME = "precision device threads"
SEARCH = (
    "prefix glossary protect no-protect beam direction length-penalty no-repeat margin pairing rerank sample "
    "temperature top-p seed ensemble"
)
RUN = "out prefix minutes steps seed threads device overwrite quiet width"
RELEASED_FLAGS = {
    "demo": "minutes out",
    "inspect": f"{CORPUS} {DEV}",
    "train": f"{CORPUS} {DEV} {RUN} clean no-clean tensorboard from model rescore dictionary rules direction "
    "streams partner attention no-attention copy no-copy regime schedule own-share vocabulary "
    "vocabulary-from units nfkc split no-split heads feed-forward encoder-layers decoder-layers dropout "
    "label-smoothing batch-tokens learning-rate precision",
    "distill": f"{CORPUS} {DEV} {RUN}",
    "translate": f"{SEARCH} {RUNTIME} output in-place input-format encoding column into sheet target-lang "
    "nbest format explain",
    "score": f"{CORPUS} {RUNTIME} prefix direction ensemble",
    "evaluate": f"{CORPUS} {SEARCH} {RUNTIME} data data-target json report",
    "align": f"{CORPUS} train train-target gold model symmetrise segment threads",
    "serve": f"{RUNTIME} host port api-key allow-origin source-lang target-lang max-characters max-texts "
    "max-file-megabytes max-beam max-queue",
    "export": "to out",
}


@dataclass(frozen=True)
class ExampleOptions:
    batch_size: int = declare_option(8, "Implies `clean=False` and `mode='fast'`, but not `other`.")
    column: str | int | None = declare_option(None, "A column.")
    from_model: str | PathLike[str] | None = declare_option(None, "A path.")
    origins: Sequence[str] = declare_option((), "Several values.")
    mode: str = declare_option("exact", "A choice.", choices=("exact", "fast"))
    clean: bool = declare_option(True, "On by default.")
    quiet: bool = declare_option(False, "Off by default.")
    cache: bool | PathLike[str] | None = declare_option(None, "A path, or none.")
    undeclared: int = 0


def invoke_example(arguments, **derive_arguments):
    """Return the options that a command with the flags of `ExampleOptions` receives, and its result."""
    received = {}
    example_app = typer.Typer(add_completion=False, rich_markup_mode=None)

    @example_app.command()
    @add_flags(derive_flags(ExampleOptions, **derive_arguments))
    def run_example(**options):
        received.update(options)

    return received, CliRunner().invoke(example_app, arguments.split())


def list_flags(command):
    return {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}


def test_flag_values_have_the_types_of_their_fields():
    received, _ = invoke_example(
        "--batch-size 2 --column 3 --from m --origins a --origins b --no-clean --quiet"
    )
    assert received == {
        "batch_size": 2,
        "column": "3",
        "from_model": Path("m"),
        "origins": ["a", "b"],
        "mode": "exact",
        "clean": False,
        "quiet": True,
        "cache": None,
    }


def test_option_that_takes_a_value_or_false_has_a_negative_flag():
    assert invoke_example("--cache a")[0]["cache"] == Path("a")
    assert invoke_example("--no-cache")[0]["cache"] is False
    assert "--cache conflicts with --no-cache" in str(invoke_example("--cache a --no-cache")[1].exception)


def test_without_defaults_only_switches_have_a_value():
    received, _ = invoke_example("", apply_defaults=False)
    assert {name: value for name, value in received.items() if value is not None} == {
        "clean": True,
        "quiet": False,
    }


def test_help_shows_choices_and_spells_keywords_as_flags():
    _, result = invoke_example("--help")
    help_text = " ".join(result.stdout.split())
    assert "Implies --no-clean and --mode fast, but not `other`." in help_text
    assert "--mode exact|fast" in help_text
    assert "--no-quiet" not in help_text and "undeclared" not in help_text


@pytest.mark.parametrize(
    ("keyword", "value", "expected"),
    [
        ("top_p", None, "--top-p"),
        ("from_model", None, "--from"),
        ("n", None, "--nbest"),
        ("clean", False, "--no-clean"),
        ("overwrite_input", True, "--in-place"),
        ("direction", "both", "--direction both"),
        ("no_repeat", 0, "--no-repeat 0"),
    ],
)
def test_keywords_are_spelled_as_flags(keyword, value, expected):
    assert format_flag(keyword, value) == expected


@pytest.mark.parametrize("name", RELEASED_FLAGS)
def test_released_flags_exist(name):
    assert list_flags(COMMANDS[name]) >= {f"--{flag}" for flag in RELEASED_FLAGS[name].split()}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_parameter_has_help(name):
    assert [parameter.name for parameter in COMMANDS[name].params if not parameter.help] == []


def test_library_strings_contain_no_flags():
    """Python callers have no flags, so messages must use `format_parameter`."""
    flags = {flag for command in COMMANDS.values() for flag in list_flags(command) if flag.startswith("--")}
    flag_pattern = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
    exempt_names = ("cli", "server", "errors.py")  # errors.py documents how a keyword becomes a flag
    violations = []
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        relative_path = path.relative_to(PACKAGE_DIRECTORY)
        source = path.read_text()
        if relative_path.parts[0] in exempt_names or not flag_pattern.search(source):
            continue
        violations += [
            f"{relative_path}:{node.lineno}: {flag}"
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
            for flag in flag_pattern.findall(node.value)
            if flag in flags
        ]
    assert violations == []
