"""`boustro translate`."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from typer import Argument, Option

from boustro.cli.flags import add_flags, derive_flags, extract_options
from boustro.cli.options import DeviceFlag, EnsembleFlag, ModelArgument, load_and_report_glossary
from boustro.decoding.options import TranslationOptions
from boustro.errors import BoustroError, require_choice
from boustro.formats.io.output_files import open_output, require_distinct_files
from boustro.formats.io.text_files import open_binary, read_line_blocks
from boustro.formats.registry import PLAIN_TEXT, DocumentOptions, resolve_document_format
from boustro.formats.signatures import require_plain_text
from boustro.system.temporary_files import copy_to_temporary_file

if TYPE_CHECKING:
    from boustro.translation.translator import Translator

_STANDARD_STREAM = Path("-")


@add_flags(derive_flags(DocumentOptions), derive_flags(TranslationOptions, apply_defaults=False))
def run_translate_command(
    model: ModelArgument,
    input_path: Annotated[
        Path | None,
        Argument(metavar="INPUT", help="A document, or one text per line. By default, standard input."),
    ] = None,
    output_path: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The output file, which is gzipped if it ends in .gz. By default, standard output.",
        ),
    ] = None,
    in_place: Annotated[bool, Option("--in-place", help="Replace INPUT with the output.")] = False,
    output_format: Annotated[
        str, Option("--format", metavar="text|jsonl|moses", help="The output format for plain text.")
    ] = "text",
    nbest: Annotated[int, Option(help="The maximum number of distinct outputs for each line.")] = 1,
    ensemble: EnsembleFlag = None,
    device: DeviceFlag = "auto",
    *,
    glossary: Path | None,
    precision: str | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Translate a document, or each line of a text file.

    A document keeps its format. Plain text is streamed, with one output line for each input line.
    """
    from boustro.cli.output_formats import OUTPUT_FORMATTERS
    from boustro.translation.loading import load

    require_choice("--format", output_format, OUTPUT_FORMATTERS)
    if options["explain"] and output_format == "moses":
        raise BoustroError("--format moses does not support --explain. Use text or jsonl.")
    input_path, output_path = _resolve_paths(input_path, output_path, in_place)
    input_name = str(input_path or "<stdin>")
    document_options = DocumentOptions(**extract_options(DocumentOptions, options))
    file_format = resolve_document_format(Path(input_name), document_options)
    if file_format is not PLAIN_TEXT and (output_format != "text" or nbest != 1 or options["explain"]):
        raise BoustroError(
            f"{input_name} is read as {file_format.name}, which does not support --format, --nbest or "
            "--explain. Omit them, or pass --input-format text to translate each line as plain text."
        )
    if file_format.is_binary and not output_path and sys.stdout.isatty():
        raise BoustroError(f"A terminal cannot show {file_format.name}. Name an output file with -o.")
    if not input_path and sys.stdin is None:
        raise BoustroError("Standard input is closed. Name an input file.")

    with ExitStack() as stack:
        input_stream: Any = stack.enter_context(open_binary(input_path)) if input_path else sys.stdin.buffer
        translator = load(model, *ensemble or (), precision=precision, threads=threads, device=device)
        options["glossary"] = load_and_report_glossary(
            glossary, translator.resolve_languages(options.get("prefix"))
        )
        translator.candidates([], nbest, **options)  # reports an invalid option without waiting for input
        if options["prefix"] is None:
            _report_task_prefixes(translator)
        output_stream = _open_output_stream(output_path, stack)
        if file_format is PLAIN_TEXT:
            blocks = read_line_blocks(input_stream, input_name, document_options.encoding)
            if not document_options.input_format:
                blocks = _require_plain_lines(blocks, input_name)
            _translate_lines(translator, blocks, input_name, output_stream, output_format, nbest, options)
            return
        if not (input_path and input_path.is_file()):
            input_path = stack.enter_context(copy_to_temporary_file(input_stream))
        _translate_document(translator, input_path, input_name, output_stream, document_options, options)


def _resolve_paths(
    input_path: Path | None, output_path: Path | None, in_place: bool
) -> tuple[Path | None, Path | None]:
    """Return the input and output paths. `None` is the standard stream."""
    if input_path == _STANDARD_STREAM:
        input_path = None
    if output_path == _STANDARD_STREAM:
        output_path = None
    if in_place:
        if output_path or not input_path:
            raise BoustroError("--in-place needs an input file, and no -o.")
        return input_path, input_path
    if input_path and output_path:
        require_distinct_files(input_path, output_path, "Set -o to another path, or use --in-place.")
    return input_path, output_path


def _report_task_prefixes(translator: "Translator") -> None:
    from boustro.model_io.neural import NeuralBundle

    bundle = translator.bundle
    if isinstance(bundle, NeuralBundle) and bundle.generation_config.task_configs:
        prefixes = ", ".join(f'"{prefix}"' for prefix in bundle.generation_config.task_configs)
        print(
            f"This model needs a task prefix, in --prefix or on each line. It lists {prefixes}.",
            file=sys.stderr,
        )


def _open_output_stream(path: Path | None, stack: ExitStack) -> Any:
    # Replacing the file behind /dev/stdout would lose its content if the shell opened it for appending.
    if path is None or (path.exists() and os.path.samestat(path.stat(), os.fstat(1))):
        return sys.stdout.buffer
    return stack.enter_context(open_output(path))


def _require_plain_lines(blocks: Iterator[list[str]], input_name: str) -> Iterator[list[str]]:
    for lines in islice(blocks, 1):
        require_plain_text("\n".join(lines), input_name)
        yield lines
    yield from blocks


def _translate_lines(
    translator: "Translator",
    blocks: Iterable[list[str]],
    input_name: str,
    output_stream: BinaryIO,
    output_format: str,
    nbest: int,
    options: dict[str, Any],
) -> None:
    """Translate and flush each block of lines as it arrives, so that a caller can wait for its output."""
    from boustro.cli.output_formats import OUTPUT_FORMATTERS
    from boustro.translation.results import describe_flags

    format_output = OUTPUT_FORMATTERS[output_format]
    line_index = 0
    for lines in blocks:
        rows = []
        for line, candidates in zip(lines, translator.candidates(lines, nbest, **options), strict=True):
            rows.append(format_output(line_index, line, candidates, nbest) + "\n")
            for message in describe_flags(candidates[0]):
                print(f"{input_name}:{line_index + 1}: {message}.", file=sys.stderr)
            line_index += 1
        output_stream.write("".join(rows).encode())
        output_stream.flush()


def _translate_document(
    translator: "Translator",
    path: Path,
    input_name: str,
    output_stream: BinaryIO,
    document_options: DocumentOptions,
    options: dict[str, Any],
) -> None:
    from boustro.cli.output_formats import format_match_counts
    from boustro.documents.files import translate_with_model

    content, messages, match_counts = translate_with_model(
        translator, path, document_options, options, input_name, translator.uses_memory(**options)
    )
    output_stream.write(content)
    output_stream.flush()
    sys.stderr.writelines(f"{message}\n" for message in messages)
    if match_counts and any(count.segments for count in match_counts.values()):
        print(format_match_counts(match_counts), file=sys.stderr)
