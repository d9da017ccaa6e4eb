import pytest

import boustro


@pytest.fixture(scope="module")  # Hypothesis does not accept function-scoped fixtures
def load_rules_model(tmp_path_factory):
    """Return `load_model(entries, rules)`. In `entries`, | separates the columns of the dictionary."""
    directory = tmp_path_factory.mktemp("rules")

    def load_model(entries, rules=""):
        (directory / "dictionary.tsv").write_text(
            "source\ttarget\ttags\n" + entries.replace("|", "\t"), "utf-8"
        )
        (directory / "rules.txt").write_text(rules, "utf-8")
        return boustro.load(directory)

    return load_model
