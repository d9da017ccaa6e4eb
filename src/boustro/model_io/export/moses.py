"""Export of a phrase model's tables and language model in the text formats of Moses and KenLM."""

from pathlib import Path

from boustro.model_io.export.output_directory import require_empty_directory
from boustro.model_io.phrase import PhraseBundle
from boustro.phrase_based.features import LANGUAGE_MODEL, PREVIOUS_ORIENTATION, RARITY
from boustro.phrase_based.language_model import RESERVED_WORDS, format_arpa_lines
from boustro.phrase_based.phrase_table import format_moses_lines
from boustro.system.atomic_write import stage_directory

_FILE_NAMES = ("phrase-table", "reordering-table", "lm.arpa")

_ESCAPES = str.maketrans(
    {
        "&": "&amp;",
        "|": "&#124;",
        "<": "&lt;",
        ">": "&gt;",
        "'": "&apos;",
        '"': "&quot;",
        "[": "&#91;",
        "]": "&#93;",
        " ": "▁",
        "\0": "␀",
    }
)


def export_moses(bundle: PhraseBundle, output_directory: Path) -> str:
    """Write the phrase table, the reordering table and the language model, and return their file names."""
    require_empty_directory(output_directory)
    model = bundle.model
    source_words = [word.translate(_ESCAPES) for word in model.source_vocabulary]
    target_words = [
        word if word in RESERVED_WORDS else word.translate(_ESCAPES) for word in model.target_vocabulary
    ]
    contents = (
        format_moses_lines(model.phrase_table, source_words, target_words, slice(RARITY)),
        format_moses_lines(
            model.phrase_table, source_words, target_words, slice(PREVIOUS_ORIENTATION, LANGUAGE_MODEL)
        ),
        format_arpa_lines(model.language_model, target_words),
    )
    with stage_directory(output_directory, marker_name=_FILE_NAMES[0]) as staging_directory:
        for name, lines in zip(_FILE_NAMES, contents, strict=True):
            with (staging_directory / name).open("w", encoding="utf-8", newline="\n") as stream:
                stream.writelines(lines)
    return ", ".join(_FILE_NAMES)
