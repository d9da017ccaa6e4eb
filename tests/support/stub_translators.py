"""A neural translator whose model is a function from (source, prefix) to logits."""

import numpy as np

from boustro.decoding.generation_config import GenerationConfig
from boustro.model_io.neural import NeuralBundle
from boustro.special_tokens import EOS_ID, FORWARD_BOS_ID
from boustro.tokenization.sentencepiece_bpe import train_tokenizer
from boustro.translation.model_runner import ModelRunner
from boustro.translation.neural import NeuralTranslator
from boustro.translation.sentence_translator import ModelInput
from support.factories import MODEL_CONFIGS, StubModel

TOKENIZER = train_tokenizer(["Good night, no, no, seldom ab ab a b"] * 9, 300)
_DEFAULT_LOGIT = -30.0


class StubTranslator(NeuralTranslator):
    """`get_logits(source, prefix)` returns logits by token. All other tokens are very improbable."""

    def __init__(self, get_logits, split_sentences=True):
        def get_all_logits(source, prefix):
            logits = np.full(len(TOKENIZER), _DEFAULT_LOGIT)
            for token, logit in get_logits(source, prefix).items():
                logits[token] = logit
            return logits

        self.model = StubModel(get_all_logits)
        config = GenerationConfig(split_sentences, 64, 128, 2.0)
        super().__init__(NeuralBundle(MODEL_CONFIGS["transformer"], {}, TOKENIZER, "both", config), threads=1)

    def get_model_runner(self, precision):
        return ModelRunner(self.model, on_gpu=False)


def translate_input(translator, text, constraints=(), **options):
    """Return all candidates of one search, before the pipeline filters or repairs them."""
    sentence_translator = translator._create_sentence_translator(translator._resolve_options(options))
    [candidates] = sentence_translator.translate([ModelInput(text, tuple(constraints))], 1)
    return list(candidates)


def copy_source(source, prefix):
    """Return the logits of a model that copies its source, in either direction."""
    tokens = [*(source if prefix[0] == FORWARD_BOS_ID else reversed(source)), EOS_ID]
    return {tokens[min(len(prefix), len(tokens)) - 1]: 0}
