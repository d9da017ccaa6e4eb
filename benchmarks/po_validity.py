"""Whether real PO files pass `msgfmt -c --use-fuzzy` after they are emptied and translated.

pip download --no-deps -d PACKAGES django sphinx wagtail wtforms humanize wxpython
python benchmarks/po_validity.py PACKAGES MODEL [--prefix TEXT] [--max-entries N]

MODEL translates English to German. The largest German catalog of each package is translated whole, and its
plural entries again under the plural rule of each of four other languages.
"""

import argparse
import random
import re
import subprocess
import tarfile
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

import polib
from babel.messages.plurals import get_plural

import boustro

GERMAN_CATALOG = re.compile(r"/de(_DE)?(/LC_MESSAGES/\w+)?\.po$")
PLURAL_LANGUAGES = ("pl", "ru", "ar", "ja")


def read_german_catalog(package: Path) -> str:
    if package.suffix == ".whl":
        with zipfile.ZipFile(package) as wheel:
            contents = [wheel.read(name) for name in wheel.namelist() if GERMAN_CATALOG.search(name)]
    else:
        with tarfile.open(package) as sdist:
            contents = [sdist.extractfile(item).read() for item in sdist if GERMAN_CATALOG.search(item.name)]
    return max(contents, key=len).decode()


def build_empty_catalogs(text: str, max_entries: int | None) -> Iterator[tuple[str, polib.POFile]]:
    """Yield the emptied catalog, and then its plural entries under other rules and with no language."""
    original = polib.pofile(text)
    entries = [entry for entry in original if not entry.obsolete]
    for entry in entries:
        entry.msgstr, entry.fuzzy = "", False
        entry.msgstr_plural = {0: "", 1: ""} if entry.msgid_plural else {}
    plural_entries = [entry for entry in entries if entry.msgid_plural]
    for language in ("de", *PLURAL_LANGUAGES) if plural_entries else ("de",):
        catalog = polib.POFile()
        catalog.metadata = dict(original.metadata)
        selected = entries
        if language != "de":
            catalog.metadata |= {"Language": "", "Plural-Forms": get_plural(language).plural_forms}
            selected = plural_entries
        catalog.extend(random.Random(0).sample(selected, min(len(selected), max_entries or len(selected))))
        yield language, catalog


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("packages", type=Path)
    parser.add_argument("model")
    parser.add_argument("--prefix")
    parser.add_argument("--max-entries", type=int, help="translate a random sample of each catalog")
    parser.add_argument("--output-directory", type=Path, help="keep the translated catalogs there")
    arguments = parser.parse_args()
    model = boustro.load(arguments.model)
    warnings.simplefilter("ignore", UserWarning)  # the flags of each translation
    failure_count = 0
    print("| Package | Plural rule | Entries | Left empty | msgfmt |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as directory:
        for package in sorted([*arguments.packages.glob("*.whl"), *arguments.packages.glob("*.tar.gz")]):
            name = package.name.partition("-")[0]
            for language, catalog in build_empty_catalogs(
                read_german_catalog(package), arguments.max_entries
            ):
                path = Path(arguments.output_directory or directory, f"{name}.{language}.po")
                catalog.save(str(path))
                boustro.translate_file(model, path, path, overwrite_input=True, prefix=arguments.prefix)
                empty_count = sum(not entry.fuzzy for entry in polib.pofile(str(path)))
                command = ["msgfmt", "-c", "--use-fuzzy", "-o", "-", str(path)]
                result = subprocess.run(command, capture_output=True, check=False)
                status = result.stderr.decode() if result.returncode else "passes"
                failure_count += bool(result.returncode)
                print(f"| {name} | {language} | {len(catalog)} | {empty_count} | {status} |", flush=True)
    raise SystemExit(bool(failure_count))


if __name__ == "__main__":
    main()
