"""A real `boustro serve` process on a free port, and small models to serve."""

import re
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple

import httpx

import boustro
from boustro import BoustroError, Candidate
from boustro.model_io.model_directory import ModelBundle
from support.factories import NUMBER_WORDS


class RunningServer(NamedTuple):
    url: str
    client: httpx.Client
    process: subprocess.Popen


class UppercaseTranslator:
    """A stub that records its batches. It rejects the text "invalid", and crashes on the text "private"."""

    def __init__(self, source_lang="en", target_lang="de"):
        self.bundle = ModelBundle(source_lang=source_lang, target_lang=target_lang)
        self.batches = []

    def resolve_languages(self, prefix=None):
        return self.bundle.source_lang, self.bundle.target_lang

    def candidates(self, texts, n, **options):
        self.batches.append(texts)
        if "invalid" in texts:
            raise BoustroError("This text is invalid.")
        if "private" in texts:
            raise KeyError(texts)
        return [[Candidate(text.upper(), 0, "forward", 0)] for text in texts]


@contextmanager
def start_server(*arguments, environment=None, setup_code=""):
    """Run `boustro serve` with `arguments` for the block. The process first executes `setup_code`."""
    script = f"{setup_code}\nfrom boustro.cli import main\nmain()"
    command = [sys.executable, "-c", script, "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            url = _read_server_url(process)
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield RunningServer(url, client, process)
        finally:
            process.terminate()


def _read_server_url(process):
    log = ""
    while line := process.stderr.readline():
        if match := re.search(r"http://127\.0\.0\.1:\d+/", line):
            return match[0]
        log += line
    raise AssertionError(f"The server exited during start-up:\n{log}")


def train_dictionary_model(directory, entries=NUMBER_WORDS, languages=None):
    """Save a rules model with the dictionary `entries` in `directory`, and return `directory`."""
    dictionary_path = directory.with_name("words.tsv")
    rows = "".join(f"{source}\t{target}\n" for source, target in entries.items())
    dictionary_path.write_text(rows, encoding="utf-8")
    source_lang, target_lang = languages or (None, None)
    boustro.train(
        out=directory,
        model="rules",
        dictionary=dictionary_path,
        source_lang=source_lang,
        target_lang=target_lang,
        quiet=True,
    )
    return directory
