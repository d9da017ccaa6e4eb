"""User-facing errors, argument validation, and how messages spell a parameter."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real

type ParameterFormatter = Callable[[str, object], str]


class BoustroError(ValueError):
    """Invalid input or options. The message names the cause and the fix."""


class PairTooLongError(BoustroError):
    """The pair at `index` exceeds a length limit. A caller that knows its file and line reports `reason`."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(f"Pair {index + 1}: {reason}")
        self.index, self.reason = index, reason


def format_keyword_argument(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


# Process-wide rather than a context variable, so that worker threads use it too.
_parameter_formatter: ParameterFormatter = format_keyword_argument


def format_parameter(name: str, value: object = None) -> str:
    """Spell the Python parameter `name`, optionally with a `value`, for a message.

    The result is `direction='both'` in Python, and --direction both on the command line. Call it when
    the message is created, not at import time.
    """
    return _parameter_formatter(name, value)


@contextmanager
def use_parameter_formatter(formatter: ParameterFormatter) -> Iterator[None]:
    """Make `format_parameter` call `formatter`. An interface with its own parameter names sets this."""
    global _parameter_formatter
    previous, _parameter_formatter = _parameter_formatter, formatter
    try:
        yield
    finally:
        _parameter_formatter = previous


def require_range(label: str, value: float | None, minimum: float, maximum: float) -> None:
    """Raise unless `value` is `None` or within the bounds. Integer bounds require an integer."""
    if value is None:
        return
    is_integer = isinstance(minimum, int) and isinstance(maximum, int)
    if not isinstance(value, Integral if is_integer else Real):
        raise BoustroError(f"{label} must be {'an integer' if is_integer else 'a number'}, got {value!r}.")
    if not minimum <= value <= maximum:
        raise BoustroError(f"{label} must be between {minimum:,} and {maximum:,}, got {value}.")


def require_choice(label: str, value: str | None, choices: Collection[str]) -> None:
    """Raise unless `value` is `None` or one of `choices`."""
    if value is not None and value not in tuple(choices):
        raise BoustroError(f"{label} must be one of {', '.join(choices)}, got {value!r}.")


def require_text(value: object, location: str) -> str:
    """Return `value` if it is a string that can be encoded as UTF-8, and raise otherwise."""
    if not isinstance(value, str):
        raise BoustroError(f"{location}: expected text, got {type(value).__name__}.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise BoustroError(f"{location}: {value[error.start]!a} is a lone surrogate. Remove it.") from error
    return value


def describe_os_error(error: OSError) -> str:
    reason = error.strerror or str(error)
    return f"{error.filename}: {reason}" if error.filename else reason
