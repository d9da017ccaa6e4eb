"""Dataclass fields that declare a user option once, for Python, the command line, HTTP and the manual."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

from boustro.errors import format_parameter, require_choice, require_range


@dataclass(frozen=True)
class OptionSpec:
    help: str
    metavar: str | None = None  # by default, the choices or the type
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None  # inclusive; two integers require an integer


def declare_option[T](
    default: T,
    help: str,
    *,
    metavar: str | None = None,
    choices: tuple[str, ...] = (),
    bounds: tuple[float, float] | None = None,
) -> T:
    """Return a dataclass field with an `OptionSpec` in its metadata."""
    return field(default=default, metadata={OptionSpec: OptionSpec(help, metavar, choices, bounds)})


@cache
def get_option_specs(options_class: Any) -> Mapping[str, OptionSpec]:
    """Return the declared options of a dataclass by field name, in declaration order."""
    return {
        option.name: option.metadata[OptionSpec]
        for option in fields(options_class)
        if OptionSpec in option.metadata
    }


def validate_options(options: Any) -> None:
    """Check each option of a dataclass instance against its choices and bounds. `None` always passes."""
    for name, spec in get_option_specs(options.__class__).items():
        if (value := getattr(options, name)) is None:
            continue
        if spec.choices:
            require_choice(format_parameter(name), value, spec.choices)
        if spec.bounds:
            require_range(format_parameter(name), value, *spec.bounds)


def materialize_iterators(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` with a list in place of each iterator, so that several calls can use them."""
    return {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}
