"""Reading real corpora, corrupt files and arbitrary text."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boustro import BoustroError
from support.pair_files import PAIRS, SERIALIZERS, read_pairs, write_parquet, write_workbook


@pytest.mark.parametrize(
    ("files", "selector", "count"),
    [
        (["multi30k/train.en.gz", "multi30k/train.de.gz"], {}, 29000),
        (["tatoeba_cmn_eng/test.tsv"], {"source": 1, "target": 2}, 1096),
        (["tainan_headlines/dev.jsonl"], {"source": "text", "target": "title"}, 805),
        (["csl/csl_title_dev.json"], {"source": "abst", "target": "title"}, 500),
        (["pydocs_en_zh/train.tsv.gz"], {}, 45307),
        (["cmudict/test.txt"], {}, 12855),
        (["formats/omegat/ImportTest2A.tmx"], {}, 7),
        (["formats/omegat/test-match-stat-en-ca.tmx"], {}, 259),
        (["formats/translate/states.xlf"], {}, 8),
        (["kyoto_ja_en/dev.tsv"], {}, 1406),
    ],
)
def test_real_corpora_have_their_published_sizes(shared_data, files, selector, count):
    assert len(read_pairs(*(shared_data / name for name in files), **selector)) == count


def try_read_pairs(path):
    """Return the pairs of `path`, or `None` if it is rejected with a message that names it."""
    try:
        pairs = list(read_pairs(path))
    except BoustroError as error:
        assert path.name in str(error)
        return None
    assert all(isinstance(side, str) for pair in pairs for side in pair)
    return pairs


def build_sample(path):
    """Return the content of a valid file of `PAIRS`, in the format that the suffix of `path` names."""
    match path.suffix:
        case ".xlsx":
            return write_workbook(path, pairs=PAIRS).read_bytes()
        case ".parquet":
            records = [{"en": source, "de": target} for source, target in PAIRS]
            return write_parquet(path, translation=records).read_bytes()
        case ".json":
            records = [{"a": {"b": source, "c": target}} for source, target in PAIRS]
            return json.dumps({"data": records}, indent=0).encode()
        case suffix:
            return SERIALIZERS[suffix[1:]](PAIRS).encode()


@pytest.mark.parametrize("suffix", [*SERIALIZERS, "xlsx", "parquet", "json"])
def test_corrupt_file_is_read_or_rejected_with_a_message(tmp_path, suffix):
    path = tmp_path / f"p.{suffix}"
    content = build_sample(path)
    path.write_bytes(content)
    assert try_read_pairs(path) == PAIRS

    rng = random.Random(0)
    results = []
    for _ in range(150):
        start = rng.randrange(len(content) + 1)
        removed_count = rng.choice([0, 1, 9, len(content)])
        inserted = rng.choice([b"", b"x", rng.randbytes(1)])
        corrupt_content = content[:start] + inserted + content[start + removed_count :]
        if corrupt_content != content:
            path.write_bytes(corrupt_content)
            results.append(try_read_pairs(path))
    assert None in results
    if suffix == "xlsx":  # checksums cover all of its text
        assert all(pairs in (None, PAIRS) for pairs in results)
    else:
        assert any(results)


@pytest.mark.parametrize("suffix", ["tsv", "csv", "jsonl", "txt"])
@settings(max_examples=50)
@given(content=st.text('ab\t,;"{}[]:\r\n \0', max_size=40))
def test_arbitrary_text_is_read_or_rejected_with_a_message(tmp_path_factory, suffix, content):
    path = tmp_path_factory.getbasetemp() / f"arbitrary.{suffix}"
    path.write_bytes(b'["a", "b"]' if suffix == "jsonl" else b"a\tb")
    assert try_read_pairs(path) == [("a", "b")]
    path.write_bytes(content.encode())
    try_read_pairs(path)
