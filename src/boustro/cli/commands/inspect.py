"""`boustro inspect`."""

from boustro.cli.flags import add_flags, derive_flags
from boustro.cli.options import CORPUS_FLAGS, DataArgument, DevFlag, DevTargetFlag
from boustro.training.config import DataOptions

_EXAMPLE_COUNT = 3


@add_flags(CORPUS_FLAGS, derive_flags(DataOptions, "source_lang", "target_lang"))
def run_inspect_command(
    data: DataArgument,
    dev: DevFlag = None,
    dev_target: DevTargetFlag = None,
    *,
    source: str | None,
    target: str | None,
    encoding: str,
    source_lang: str | None,
    target_lang: str | None,
) -> None:
    """Show how a corpus is read, and which pairs training would drop."""
    from boustro.data.cleaning import clean_corpus, format_example
    from boustro.data.corpus import read_corpus, read_dev_corpus
    from boustro.formats.columns import ColumnSelector

    selector = ColumnSelector(source, target, source_lang, target_lang)
    corpus = read_corpus(data, None, selector, encoding)
    dev_corpus = read_dev_corpus(dev, dev_target, corpus, selector, encoding)
    print(f"Read {corpus}.", *corpus.format_skip_messages(), sep="\n")
    if any(corpus.languages):
        print(f"Languages: {' to '.join(language or 'unnamed' for language in corpus.languages)}.")
    print("The first pairs:")
    for index in range(min(len(corpus.pairs), _EXAMPLE_COUNT)):
        print(format_example(corpus, index))
    cleaned = clean_corpus(corpus, dev_corpus.get_usable_pairs() if dev_corpus else ())
    for finding in cleaned.findings:
        print(finding.format_report(corpus))
    print(f"{len(cleaned.pairs):,} of {len(corpus.pairs):,} pairs are usable for training.")
