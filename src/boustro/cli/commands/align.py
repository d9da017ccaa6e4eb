"""`boustro align`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from boustro.cli.flags import add_flags, derive_flags
from boustro.cli.options import CORPUS_FLAGS, DataArgument
from boustro.errors import BoustroError, PairTooLongError, require_choice
from boustro.training.config import RunOptions

if TYPE_CHECKING:
    from boustro.data.corpus import Corpus, Pair


@add_flags(CORPUS_FLAGS, derive_flags(RunOptions, "threads"))
def run_align_command(
    data: DataArgument,
    train: Annotated[
        list[Path] | None,
        Option(metavar="DATA", help="Additional pairs to train the aligner on. Their links are not printed."),
    ] = None,
    train_target: Annotated[
        Path | None, Option(metavar="FILE", help="A text file with a target for each line of --train.")
    ] = None,
    gold: Annotated[
        Path | None,
        Option(metavar="FILE", help="Gold links for the first pairs, to report the alignment error rate."),
    ] = None,
    model: Annotated[
        str, Option(metavar="ibm1|diagonal|hmm", help="The last alignment model in the training sequence.")
    ] = "hmm",
    symmetrization: Annotated[
        str,
        Option(
            "--symmetrise",
            metavar="METHOD",
            help="How the two directions' links are combined: grow-diag-final-and, intersection, union, "
            "forward or backward.",
        ),
    ] = "grow-diag-final-and",
    segment: Annotated[
        bool,
        Option(
            "--segment",
            help="Split the text into words, in any script, and print both sides before the links.",
        ),
    ] = False,
    *,
    source: str | None,
    target: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Print the word alignment of each pair, in Pharaoh format."""
    from boustro.alignment.aligner import ALIGNMENT_MODELS
    from boustro.alignment.error_rate import compute_error_rate, read_gold_alignments
    from boustro.alignment.symmetrization import SYMMETRIZATION_METHODS
    from boustro.alignment.token_alignment import align_tokens
    from boustro.data.corpus import read_corpus
    from boustro.formats.columns import ColumnSelector
    from boustro.system.resources import resolve_thread_count

    require_choice("--model", model, ALIGNMENT_MODELS)
    require_choice("--symmetrise", symmetrization, SYMMETRIZATION_METHODS)
    if train_target and not train:
        raise BoustroError("--train-target needs --train, the file of its sources.")
    thread_count = resolve_thread_count(threads)
    selector = ColumnSelector(source, target)
    corpus = read_corpus(data, None, selector, encoding)
    corpora = [corpus]
    if train:
        corpora.append(read_corpus(train, train_target, selector.fill_languages(*corpus.languages), encoding))
    corpus.require_usable()
    pairs = _collect_pairs(corpora, segment)
    output_count = len(corpus.pairs)
    gold_links = read_gold_alignments(gold, pairs[:output_count]) if gold else None
    try:
        links = align_tokens(pairs, thread_count, model, symmetrization)
    except PairTooLongError as error:
        if error.index < output_count:
            location = corpus.format_location(error.index)
        else:
            location = corpora[1].format_location(error.index - output_count)
        raise BoustroError(f"{location}: {error.reason}") from error
    lines = links.take_first(output_count).to_pharaoh()
    for (source_text, target_text), line in zip(pairs, lines, strict=False):
        sys.stdout.write(f"{source_text}\t{target_text}\t{line}\n" if segment else f"{line}\n")
    sys.stdout.flush()
    if gold_links:
        aer, precision, recall = compute_error_rate(links, gold_links)
        print(
            f"Alignment error rate {aer:.1f} (precision {precision:.1f}, recall {recall:.1f}) "
            f"on {len(gold_links):,} pairs.",
            file=sys.stderr,
        )


def _collect_pairs(corpora: "list[Corpus]", segment: bool) -> "list[Pair]":
    """Report what was read, and return all pairs as space-separated tokens."""
    from boustro.alignment.token_alignment import is_unsegmented, segment_words

    print(f"Aligning {', also training on '.join(map(str, corpora))}.", file=sys.stderr)
    for corpus in corpora:
        for message in corpus.format_skip_messages():
            print(message, file=sys.stderr)
    pairs = [pair for corpus in corpora for pair in corpus.pairs]
    if segment:
        return [(segment_words(source), segment_words(target)) for source, target in pairs]
    if is_unsegmented(pairs):
        print(
            "This text has few spaces, so its links join whole clauses. Add --segment to align words.",
            file=sys.stderr,
        )
    return pairs
