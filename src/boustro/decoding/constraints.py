"""Generation constraints. Only imported checkpoints set any."""

from collections.abc import Sequence
from dataclasses import dataclass

from boustro.errors import require_range
from boustro.special_tokens import MAX_TOKENS


@dataclass(frozen=True)
class GenerationConstraints:
    """Restrictions on the tokens that a search may generate, and on when it stops."""

    forced_bos_token: int | None = None  # the first token of every output, with log probability 0
    min_length: int = 0  # the number of tokens before EOS is allowed
    bad_token_sequences: Sequence[Sequence[int]] = ()
    begin_suppress_tokens: Sequence[int] = ()  # banned as the first token after any `forced_bos_token`
    repetition_penalty: float = 1.0  # multiplies the log probability of a token that was already generated
    early_stopping: bool = False  # stop once a full beam has finished, even if live hypotheses score higher

    def __post_init__(self) -> None:
        require_range("the minimum output length", self.min_length, 0, MAX_TOKENS)
        require_range("repetition_penalty", self.repetition_penalty, 1, 100.0)


NO_CONSTRAINTS = GenerationConstraints()
