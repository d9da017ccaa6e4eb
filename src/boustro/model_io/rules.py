"""Serialization of rule-based models. Users edit their files, so those have fixed names and no checksum."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from boustro.model_io.model_directory import (
    DICTIONARY_FILE,
    RULES_FILE,
    ModelBundle,
    SerializedModel,
    apply_metadata,
    is_model_directory,
    parse_metadata,
    read_lexicon,
    read_model_directory,
    serialize_metadata,
)
from boustro.rule_based.dictionary import Dictionary, read_dictionary
from boustro.rule_based.grammar import Grammar
from boustro.rule_based.grammar_parser import read_grammar
from boustro.system.atomic_write import open_atomic


@dataclass(frozen=True)
class RulesBundle(ModelBundle):
    """A rule-based model: a bilingual dictionary and transfer rules."""

    dictionary: Dictionary
    grammar: Grammar

    @property
    def kind(self) -> str:
        return "rules"

    def serialize(self) -> SerializedModel:
        return SerializedModel(serialize_metadata(self), {})

    def save(self, directory: Path) -> None:
        """Save without losing manual edits.

        An existing rules file is replaced only by a grammar that was read from a file. Any file that changes
        is first copied to NAME.old.SUFFIX.
        """
        directory.mkdir(parents=True, exist_ok=True)
        contents = {DICTIONARY_FILE: self.dictionary.to_tsv().encode()}
        if self.grammar.file_name or not (directory / RULES_FILE).exists():
            contents[RULES_FILE] = self.grammar.text.encode()
        for name, content in contents.items():
            path = directory / name
            if path.is_file() and path.read_bytes() != content:
                shutil.copyfile(path, path.with_stem(f"{path.stem}.old"))
            with open_atomic(path) as stream:
                stream.write(content)
        super().save(directory)


def read_rules_bundle(directory: Path) -> RulesBundle:
    """Read a rules model, of which only the dictionary is required.

    A syntax error in the dictionary or the rules is reported with its line, not as a corrupt model.
    """
    metadata = lexicon = None
    if is_model_directory(directory):
        metadata = read_model_directory(directory, lambda _, manifest: parse_metadata(manifest))
        lexicon = read_model_directory(directory, read_lexicon)
    dictionary = read_dictionary(directory / DICTIONARY_FILE)
    rules_path = directory / RULES_FILE
    bundle = RulesBundle(
        dictionary,
        read_grammar(rules_path if rules_path.exists() else None, dictionary.tags),
        lexicon=lexicon,
    )
    return bundle if metadata is None else apply_metadata(bundle, metadata)
