import math

import pytest

from boustro.special_tokens import EOS_ID, FORWARD_BOS_ID
from support.stub_translators import TOKENIZER, StubTranslator


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_explanation_gives_the_source_and_probability_of_each_word(direction):
    lexicon = {"Good": "seldom", "night": "no", "ab": "a"}
    target_by_source = {}
    for source_word, target_word in lexicon.items():
        [source_token], [target_token] = TOKENIZER.encode(source_word), TOKENIZER.encode(target_word)
        target_by_source[source_token] = target_token
    [ambiguous_token] = TOKENIZER.encode("no")
    alternative_token = TOKENIZER.encode("b")[0]

    def translate_word_by_word(source, prefix):
        """Predict the first word that is not yet generated. The word for "night" has probability 0.75."""
        targets = [
            target_by_source[token] for token in (source if prefix[0] == FORWARD_BOS_ID else source[::-1])
        ]
        next_token = next((token for token in targets if token not in prefix), EOS_ID)
        if next_token == ambiguous_token:
            return {next_token: 0, alternative_token: -math.log(3)}
        return {next_token: 0}

    translator = StubTranslator(translate_word_by_word)
    [candidate] = translator.candidates("Good night ab", n=1, explain=True, direction=direction)
    assert [(item.source, item.text) for item in candidate.explanation] == list(lexicon.items())
    assert [item.confidence for item in candidate.explanation] == pytest.approx([1, 0.75, 1], abs=1e-4)
