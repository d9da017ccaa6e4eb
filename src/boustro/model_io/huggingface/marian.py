"""The adapter for Marian (OPUS-MT) checkpoints."""

from boustro.model_io.huggingface.bart import BartLayoutAdapter


class MarianAdapter(BartLayoutAdapter):
    """BART's layers with sinusoidal positions, which are computed and so need no conversion."""

    tokenizer_file_sets = (("source.spm", "target.spm", "vocab.json"),)
    is_translation_only = True
