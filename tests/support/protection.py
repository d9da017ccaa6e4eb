"""Running the protection pipeline around a function that acts as the model."""

from dataclasses import replace

import numpy as np

from boustro.formats.segment import Segment
from boustro.memory.match import EXTRA
from boustro.memory.store import TranslationMemory
from boustro.protection.glossary.loading import load_glossary
from boustro.protection.span_detection import ProtectionConfig
from boustro.protection.spans import SPAN_KINDS
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.translation.memory_lookup import MemoryLookup
from boustro.translation.memory_views import MemoryView
from boustro.translation.pipeline import translate_segments
from boustro.translation.results import Candidate
from boustro.translation.sentence_translator import SentenceTranslator


def translate_with_stub(
    text,
    translate,
    glossary=None,
    placeholder_tokens=PLACEHOLDER_TOKENS,
    seed=None,
    inputs=None,
    count_tokens=lambda _: 1,
    memory=None,
    **config_fields,
):
    """Return the best candidate for `text`, where `translate` maps each masked sentence to an output.

    Tag projection favors the output words that occur in the source. With a `seed`, its scores are noise.
    Each `ModelInput` is appended to the list `inputs`. `memory` is a list of pairs.
    """
    rng = np.random.default_rng(seed)

    def score_characters(source, target):
        log_probs = [0.0 if word.lower() in source.lower() else -5.0 for word in target.split() for _ in word]
        return np.array(log_probs) if seed is None else rng.normal(size=len(log_probs))

    def translate_inputs(model_inputs, _):
        if inputs is not None:
            inputs.extend(model_inputs)
        return [[Candidate(translate(item.text), 0, "forward", 0)] for item in model_inputs]

    translator = SentenceTranslator(
        translate=translate_inputs,
        get_protection_config=lambda _: ProtectionConfig(
            **{"span_kinds": SPAN_KINDS, "source_lang": "en"} | config_fields
        ),
        score_characters=lambda pairs: [score_characters(*pair) for pair in pairs],
        placeholder_tokens=placeholder_tokens,
        count_tokens=count_tokens,
    )
    segment = text if isinstance(text, Segment) else Segment.from_text(text)
    glossary = glossary and load_glossary(glossary)
    lookup = memory and MemoryLookup(
        get_views=lambda _: [MemoryView(TranslationMemory.from_pairs(memory, layer=EXTRA))],
        glossary=glossary,
        is_document=text is segment,
    )
    [[candidate]] = translate_segments(translator, [segment], 1, glossary, lookup)
    return candidate if text is segment else replace(candidate, text=segment.expand_codes(candidate.text))
