"""`boustro score`."""

import sys
from typing import Any

from boustro.cli.flags import add_flags, derive_flags
from boustro.cli.options import CORPUS_FLAGS, DataArgument, DeviceFlag, EnsembleFlag, ModelArgument
from boustro.decoding.options import SCORING_OPTIONS, TranslationOptions
from boustro.errors import BoustroError, PairTooLongError


@add_flags(CORPUS_FLAGS, derive_flags(TranslationOptions, *SCORING_OPTIONS, "threads", apply_defaults=False))
def run_score_command(
    model: ModelArgument,
    data: DataArgument,
    ensemble: EnsembleFlag = None,
    device: DeviceFlag = "auto",
    *,
    source: str | None,
    target: str | None,
    encoding: str,
    precision: str | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Print log p(target | source) for each pair.

    It is the natural log, summed over the target's tokens. With both directions it is the mean of the two.
    """
    from boustro.data.corpus import read_corpus
    from boustro.translation.loading import load

    translator = load(model, *ensemble or (), precision=precision, threads=threads, device=device)
    corpus = read_corpus(data, None, translator.bundle.create_column_selector(source, target), encoding)
    print(f"Scoring {corpus}.", *corpus.format_skip_messages(), sep="\n", file=sys.stderr)
    sources = [source_text for source_text, _ in corpus.pairs]
    targets = [target_text for _, target_text in corpus.pairs]
    try:
        scores = translator.score(sources, targets, **options)
    except PairTooLongError as error:
        raise BoustroError(f"{corpus.format_location(error.index)}: {error.reason}") from error
    sys.stdout.writelines(f"{score:.6f}\n" for score in scores)
    sys.stdout.flush()
