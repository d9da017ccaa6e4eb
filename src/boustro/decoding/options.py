"""The options of a translation, from which Python, the command line and HTTP derive their parameters.

The command line imports this module at start-up, so it must stay cheap to import.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from os import PathLike

from boustro.backends.devices import PRECISIONS
from boustro.errors import BoustroError, format_parameter
from boustro.option_fields import declare_option, validate_options

MAX_BEAM = 256
MAX_MEAN_PAIRING_BEAM = 16  # mean pairing runs beam * beam decoder rows
# Label smoothing trains a model to spread 10% of its probability over implausible tokens.
DEFAULT_TOP_P = 0.8
DEFAULT_MARGIN = 2.5
SCORING_OPTIONS = ("prefix", "direction", "precision")  # the options that `Translator.score` takes


@dataclass(frozen=True, kw_only=True)
class TranslationOptions:
    """The resolved options of one call. The field names are the keywords of `Translator.translate`.

    A translator fills in the options that the caller omits, or passes as `None`: first from the model's
    generation config, and then from the defaults here. An interface therefore passes on only the options
    that its user provided.
    """

    beam: int = declare_option(
        4,
        "The beam size in each direction, or the number of samples to rerank. 1 is greedy search. A phrase "
        "model keeps 50 times as many hypotheses. By default, the model's setting, usually 4.",
        bounds=(1, MAX_BEAM),
    )
    length_penalty: float = declare_option(
        1.0,
        "Rank hypotheses by log probability divided by length to this power. Lower values give shorter "
        "output. By default, the model's setting, usually 1.",
        bounds=(0, 10.0),
    )
    no_repeat: int = declare_option(
        0,
        "Block repeated n-grams of this many tokens. 0 disables blocking. By default, the model's setting.",
        metavar="N",
        bounds=(0, 100),
    )
    margin: float = declare_option(
        inf,
        "Prune hypotheses whose log probability is this far below the best. inf disables pruning. "
        f"By default, {DEFAULT_MARGIN}, or inf for document-level models, synchronous streams and MBR.",
        bounds=(0.01, inf),
    )
    direction: str | None = declare_option(
        None,
        "The decoding direction, which the model must have learned. By default, the training direction.",
        choices=("forward", "backward", "both", "middle"),
    )
    pairing: str = declare_option(
        "rank",
        "What a synchronous stream attends to: the opposite hypothesis of equal rank, or the mean over "
        "the opposite beam. By default, rank.",
        choices=("rank", "mean"),
    )
    rerank: str | None = declare_option(
        None,
        "Rerank finished hypotheses by their mean log probability in both directions (agreement), or by "
        "minimum Bayes risk (mbr). By default, agreement for a beam search in two independent directions.",
        choices=("agreement", "mbr", "none"),
    )
    sample: bool = declare_option(False, "Sample each token instead of running a beam search.")
    temperature: float | None = declare_option(
        None,
        "The sampling temperature. Higher values give more varied output. Implies `sample`. By default, 1.",
        bounds=(0.01, 100),
    )
    top_p: float | None = declare_option(
        None,
        "Sample from the most probable tokens that together have this probability (nucleus sampling). "
        f"Implies `sample`. By default, {DEFAULT_TOP_P}.",
        bounds=(0.001, 1),
    )
    seed: int | None = declare_option(
        None, "The random seed, which makes sampling reproducible.", bounds=(0, 2**64)
    )
    prefix: str | None = declare_option(
        None,
        "Text to prepend to each source, such as a T5 task prefix or a Marian language tag. "
        "By default, the prefix used in training.",
        metavar="TEXT",
    )
    glossary: str | PathLike[str] | Mapping[str, str] | None = declare_option(
        None, "Source terms and their required translations: a TSV, CSV, xlsx or TBX file.", metavar="FILE"
    )
    memory: bool | str | PathLike[str] | Iterable[Sequence[str] | PathLike[str]] | None = declare_option(
        None,
        "A file of pairs to add to the model's translation memory; may be repeated. Its pairs win a "
        "conflict. `memory=False` instead disables every translation memory.",
        metavar="FILE",
    )
    protect: bool = declare_option(
        True,
        "Preserve placeholders, numbers, addresses, code, tags and the punctuation of labels, and check the "
        "output for omissions. Without it, you get the model's raw output.",
    )
    explain: bool = declare_option(False, "Attribute each part of the output to a part of the source.")
    precision: str | None = declare_option(
        None,
        "The numeric precision of a neural model. By default, int8 on a CPU, bfloat16 on a GPU.",
        choices=PRECISIONS,
    )
    threads: int | None = declare_option(None, "The number of CPU threads. By default, one for each core.")

    def __post_init__(self) -> None:
        validate_options(self)
        if self.seed is not None and not self.is_sampling:
            raise BoustroError(
                f"{format_parameter('seed')} only applies to sampling: beam search is deterministic. "
                f"Add {format_parameter('sample', True)}."
            )
        if self.pairing != "mean":
            return
        mean_pairing = format_parameter("pairing", "mean")
        if self.beam > MAX_MEAN_PAIRING_BEAM:
            raise BoustroError(
                f"With {mean_pairing}, {format_parameter('beam')} and {format_parameter('n')} "
                f"must be at most {MAX_MEAN_PAIRING_BEAM}, got {self.beam}."
            )
        if self.is_sampling:
            raise BoustroError(
                f"{mean_pairing} does not apply to sampling: a sample has one opposite stream. Omit it."
            )

    @property
    def is_sampling(self) -> bool:
        return self.sample or self.temperature is not None or self.top_p is not None

    @property
    def returns_raw_samples(self) -> bool:
        """Whether the results are samples in the order drawn, with no reranking."""
        return self.is_sampling and self.rerank in (None, "none")

    @property
    def max_beam(self) -> int:
        return MAX_MEAN_PAIRING_BEAM if self.pairing == "mean" else MAX_BEAM
