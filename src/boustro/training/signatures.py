"""The signatures of `train` and `distill`.

They are dataclasses that extend the training options, so that type checkers and `inspect.signature` see
every option as a typed keyword without a second declaration.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import wraps

from boustro.data.corpus import CorpusInput, FilePath
from boustro.data.monolingual import MonolingualInput
from boustro.training.config import TrainingOptions


@dataclass(frozen=True, kw_only=True)
class _CallKeywords:
    out: FilePath
    dev: CorpusInput | None = None
    dev_target: FilePath | None = None
    started: float | None = None


@dataclass(frozen=True, kw_only=True)
class _CommonArguments(TrainingOptions, _CallKeywords):
    def to_options(self) -> TrainingOptions:
        return TrainingOptions(
            **{option.name: getattr(self, option.name) for option in fields(TrainingOptions)}
        )


@dataclass(frozen=True)
class TrainArguments(_CommonArguments):
    data: CorpusInput | None = None
    target_file: FilePath | None = None
    monolingual: MonolingualInput | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class DistillArguments(_CommonArguments):
    teacher: FilePath = field()  # positional and required, unlike the option that it overrides
    data: CorpusInput
    target_file: FilePath | None = None
    direction: str | None = field(default="forward", kw_only=True)


def expand_arguments[**P, A, R](
    arguments_class: Callable[P, A],
) -> Callable[[Callable[[A], R]], Callable[P, R]]:
    """Give a function of one `arguments_class` instance the signature of that class's constructor."""
    signature = inspect.signature(arguments_class)

    def decorate(function: Callable[[A], R]) -> Callable[P, R]:
        @wraps(function)
        def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
            _validate_call(function.__name__, signature, args, kwargs)
            return function(arguments_class(*args, **kwargs))

        annotations = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        return_type = inspect.signature(function).return_annotation
        call_function.__annotations__ = annotations | {"return": return_type}
        vars(call_function)["__signature__"] = signature.replace(return_annotation=return_type)
        return call_function

    return decorate


def _validate_call(
    function_name: str, signature: inspect.Signature, args: tuple[object, ...], kwargs: dict[str, object]
) -> None:
    """Raise a `TypeError` that names the public function instead of the dataclass."""
    for name in kwargs:
        if name not in signature.parameters:
            matches = get_close_matches(name, signature.parameters, n=1)
            hint = f" Did you mean {matches[0]!r}?" if matches else ""
            raise TypeError(f"{function_name}() got an unexpected keyword argument {name!r}.{hint}")
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{function_name}(): {error}.") from None
