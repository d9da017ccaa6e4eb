"""Arguments and flags that several commands take, and that no options dataclass declares."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from boustro.backends.devices import DEVICES
from boustro.cli.flags import derive_flags
from boustro.formats.registry import PAIR_FORMATS_SUMMARY
from boustro.training.config import DataOptions

if TYPE_CHECKING:
    from boustro.protection.glossary.matching import Glossary

MODEL_HELP = (
    "A model directory, or the directory or hub name of a Hugging Face T5, BART or Marian checkpoint."
)
DATA_HELP = (
    f"Files or directories of pairs ({PAIR_FORMATS_SUMMARY}, or lines of source ||| target), "
    "or a text file of sources followed by a text file with a target for each line."
)

CORPUS_FLAGS = derive_flags(DataOptions, "source", "target", "encoding")

ModelArgument = Annotated[Path, Argument(metavar="MODEL", help=MODEL_HELP)]
ModelsArgument = Annotated[list[Path], Argument(metavar="MODEL...", help=MODEL_HELP)]
DataArgument = Annotated[list[Path], Argument(metavar="DATA...", help=DATA_HELP)]
DevFlag = Annotated[
    list[Path] | None,
    Option(metavar="DATA", help="Dev set pairs; may be repeated. By default, training holds out some pairs."),
]
DevTargetFlag = Annotated[
    Path | None, Option(metavar="FILE", help="A text file with a target for each line of --dev.")
]
OutFlag = Annotated[Path, Option(metavar="DIR", help="The directory to save the model in.")]
DeviceFlag = Annotated[
    str,
    Option(
        metavar="|".join(DEVICES),
        help="The device for a neural model; auto selects a GPU if one is available.",
    ),
]
EnsembleFlag = Annotated[
    list[Path] | None,
    Option(
        metavar="MODEL",
        help="Average each token's probability with that of this model, which must have the same "
        "vocabulary; may be repeated.",
    ),
]


def load_and_report_glossary(
    path: Path | None, languages: tuple[str | None, str | None]
) -> "Glossary | None":
    """Load a glossary and print its first entry, so that the user notices swapped columns."""
    from boustro.protection.glossary.loading import load_glossary

    if path is None:
        return None
    glossary = load_glossary(path, *languages)
    first_entry = next((entries[0] for entries in glossary.entries.values()), None)
    example = f", from {first_entry.source} -> {first_entry.target}" if first_entry else ""
    print(f"{path}: {len(glossary.rows):,} term(s){example}.", file=sys.stderr)
    return glossary
