"""Deriving command-line flags from the library's option dataclasses."""

import re
from ast import literal_eval
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, wraps
from inspect import Parameter, Signature, signature
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from typer import Option

from boustro.errors import BoustroError
from boustro.option_fields import get_option_specs

type Command = Callable[..., None]

# Python keywords whose flag is not the keyword with dashes.
_FLAG_BY_KEYWORD = {"from_model": "--from", "n": "--nbest", "overwrite_input": "--in-place"}
_KEYWORD_IN_HELP = re.compile(r"`(\w+)(?:=([^`]+))?`")
_NEGATIVE_PREFIX = "disable_"  # of the parameter for a negative flag, which no command receives

_get_field_types = cache(get_type_hints)


def format_flag(keyword: str, value: object = None) -> str:
    """Spell a Python keyword as a flag, with its `value` unless that is `None`."""
    flag = _FLAG_BY_KEYWORD.get(keyword) or f"--{keyword.replace('_', '-')}"
    if value is None or value is True:
        return flag
    if value is False:
        return f"--no-{flag.removeprefix('--')}"
    return f"{flag} {value}"


def derive_flags(
    options_class: type, *names: str, exclude: Collection[str] = (), apply_defaults: bool = True
) -> list[Parameter]:
    """Return Typer parameters for the declared options `names` of a dataclass; by default, for all.

    Without `apply_defaults`, an omitted flag that takes a value is `None`, so that the library can
    substitute a model's default.
    """
    specs = get_option_specs(options_class)
    flags = []
    for name in names or specs:
        if name in exclude:
            continue
        flags.append(_derive_flag(options_class, name, apply_defaults))
        field_type = _get_field_types(options_class)[name]
        if bool in get_args(field_type) and _get_flag_type(field_type) is not bool:
            flags.append(_derive_negative_flag(name))
    return flags


def add_flags(*flag_groups: Sequence[Parameter]) -> Callable[[Command], Command]:
    """Return a decorator that adds the results of `derive_flags` to a command.

    Typer sees them in place of the command's keyword-only parameters and `**options`, which receive them.
    """

    def replace_signature(command: Command) -> Command:
        parameters = [
            parameter
            for parameter in signature(command).parameters.values()
            if parameter.kind is Parameter.POSITIONAL_OR_KEYWORD
        ]
        parameters += [flag for group in flag_groups for flag in group]

        @wraps(command)
        def run_command(**arguments: Any) -> None:
            command(**_apply_negative_flags(arguments))

        run_command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run_command

    return replace_signature


def extract_options(options_class: type, arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of `options_class` from `arguments`, and return those that are not `None`."""
    values = {name: arguments.pop(name, None) for name in get_option_specs(options_class)}
    return {name: value for name, value in values.items() if value is not None}


def _derive_flag(options_class: type, name: str, apply_default: bool) -> Parameter:
    specs = get_option_specs(options_class)
    spec = specs[name]
    value_type = _get_flag_type(_get_field_types(options_class)[name])
    default = getattr(options_class, name)
    declaration = format_flag(name)
    if value_type is bool:
        if default is not False:  # a flag that is off by default needs no negative form
            declaration += f"/{format_flag(name, False)}"
    elif not apply_default or get_origin(value_type) is list:
        default = None
    option = Option(
        declaration,
        help=_show_keywords_as_flags(spec.help, specs),
        metavar=spec.metavar or "|".join(spec.choices) or None,
    )
    annotation = Annotated[value_type | None, option]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _derive_negative_flag(name: str) -> Parameter:
    """Return the flag that passes `False` for an option whose own flag takes a value."""
    option = Option(format_flag(name, False), help=f"Use no {name}.")
    return Parameter(
        _NEGATIVE_PREFIX + name, Parameter.KEYWORD_ONLY, default=False, annotation=Annotated[bool, option]
    )


def _apply_negative_flags(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return `arguments` without the negative flags, and with `False` for each option that one disables."""
    result = {name: value for name, value in arguments.items() if not name.startswith(_NEGATIVE_PREFIX)}
    for name in result:
        if arguments.get(_NEGATIVE_PREFIX + name):
            if result[name] is not None:
                raise BoustroError(
                    f"{format_flag(name)} conflicts with {format_flag(name, False)}. Omit one."
                )
            result[name] = False
    return result


def _get_flag_type(field_type: Any) -> Any:
    """Return the one type that Typer parses for a field, whose type may be a union."""
    alternatives = get_args(field_type) if isinstance(field_type, UnionType) else (field_type,)
    classes = [get_origin(member) or member for member in alternatives if member is not NoneType]
    if PathLike in classes or Path in classes:
        return list[Path] if Iterable in classes else Path
    if Sequence in classes:
        return list[str]
    return str if str in classes else classes[0]


def _show_keywords_as_flags(help_text: str, specs: Mapping[str, object]) -> str:
    """Replace `name` and `name=value`, in backticks, with the flags of those options."""

    def replace_keyword(match: re.Match[str]) -> str:
        name, value = match.groups()
        return format_flag(name, value and literal_eval(value)) if name in specs else match[0]

    return _KEYWORD_IN_HELP.sub(replace_keyword, help_text)
