from pathlib import Path

import pytest

from boustro.tokenization.huggingface import HuggingFaceTokenizer, pack_tokenizer

FORMAT_1 = Path(__file__).parents[1] / "saved" / "format-1"


@pytest.mark.parametrize("family", ["bart", "marian", "t5"])
def test_repacked_tokenizer_archive_is_byte_identical(family):
    [path] = (FORMAT_1 / family).glob("tokenizer-*.zip")
    tokenizer = HuggingFaceTokenizer(path.read_bytes())
    assert pack_tokenizer(tokenizer.get_files(), tokenizer.checkpoint_ids) == path.read_bytes()
