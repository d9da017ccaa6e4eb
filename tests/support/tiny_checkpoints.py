"""Small Hugging Face checkpoints with random weights, saved by `transformers` itself."""

import io
import json
import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import sentencepiece
import tokenizers
import torch
import transformers

import boustro
from support.factories import make_number_pairs

SOURCES, TARGETS = zip(*make_number_pairs(300, 1), strict=True)
# The second pair is longer than T5's maximum relative attention distance.
SCORING_PAIRS = [
    (SOURCES[0], TARGETS[0]),
    (" ".join(SOURCES[:18]), " ".join(TARGETS[:14])),
    (SOURCES[2], TARGETS[5]),
]
# Head and feed-forward sizes that are not multiples of 16 exercise the converter's padding.
_T5_CONFIG = {
    "d_model": 32,
    "d_kv": 8,
    "num_heads": 3,
    "d_ff": 37,
    "num_layers": 2,
    "decoder_start_token_id": 0,
}
_FLAN_CONFIG = _T5_CONFIG | {
    "feed_forward_proj": "gated-gelu",
    "tie_word_embeddings": False,
    "num_layers": 3,
    "num_decoder_layers": 2,
    "decoder_start_token_id": 7,
    "relative_attention_max_distance": 40,
}
_BART_CONFIG = {
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 40,
    "decoder_ffn_dim": 24,
    "max_position_embeddings": 200,
}
# variant -> (the prefix of its class names in `transformers`, its config)
CHECKPOINT_VARIANTS = {
    "t5": ("T5", _T5_CONFIG),
    "flan": ("T5", _FLAN_CONFIG),
    "bart": ("Bart", _BART_CONFIG),
    "scaled bart": ("Bart", _BART_CONFIG | {"scale_embedding": True, "activation_function": "relu"}),
    "marian": ("Marian", _BART_CONFIG | {"scale_embedding": True, "activation_function": "swish"}),
}
_VARIANTS_WITH_TOKENIZER_JSON = ("flan", "scaled bart")


def train_sentencepiece(texts, vocab_size, **trainer_options):
    """Return a serialized SentencePiece model."""
    buffer = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=buffer,
        vocab_size=vocab_size,
        hard_vocab_limit=False,
        character_coverage=1,
        minloglevel=2,
        **trainer_options,
    )
    return buffer.getvalue()


def _save_t5_tokenizer(directory):
    texts = [*SOURCES, *TARGETS, "translate: say"]
    (directory / "spiece.model").write_bytes(
        train_sentencepiece(texts, 90, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    )
    tokenizer = transformers.T5Tokenizer.from_pretrained(directory, extra_ids=3)
    return tokenizer, {"vocab_size": len(tokenizer) + 5}  # as in real T5, the embedding has unused rows


def _save_bart_tokenizer(directory):
    trainer = tokenizers.ByteLevelBPETokenizer()
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trainer.train_from_iterator(SOURCES + TARGETS, 330, special_tokens=special_tokens, show_progress=False)
    trainer.save_model(str(directory))
    tokenizer = transformers.BartTokenizer.from_pretrained(directory)
    return tokenizer, {"vocab_size": len(tokenizer)}


def _save_marian_tokenizer(directory):
    pieces = {">>fra<<", ">>deu<<"}
    for name, texts in (("source.spm", SOURCES), ("target.spm", TARGETS)):
        model_proto = train_sentencepiece(texts, 60)
        (directory / name).write_bytes(model_proto)
        processor = sentencepiece.SentencePieceProcessor(model_proto=model_proto)
        pieces |= {processor.id_to_piece(index) for index in range(3, processor.get_piece_size())}
    vocabulary = ["</s>", "<unk>", *random.Random(0).sample(sorted(pieces), len(pieces)), "<pad>"]
    (directory / "vocab.json").write_text(
        json.dumps({piece: index for index, piece in enumerate(vocabulary)})
    )
    tokenizer = transformers.MarianTokenizer.from_pretrained(directory)
    pad_token_id = len(vocabulary) - 1
    return tokenizer, {
        "vocab_size": len(tokenizer),
        "eos_token_id": 0,
        "forced_eos_token_id": 0,
        "pad_token_id": pad_token_id,
        "decoder_start_token_id": pad_token_id,
    }


# Each writes the tokenizer files, and returns the tokenizer and the config values that it implies.
_TOKENIZER_SAVERS = {"T5": _save_t5_tokenizer, "Bart": _save_bart_tokenizer, "Marian": _save_marian_tokenizer}


@torch.no_grad()
def _randomize_weights(model, variant, family):
    if variant == "flan":  # untie the output layer
        model.lm_head.weight = torch.nn.Parameter(torch.zeros_like(model.lm_head.weight))
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            is_norm_weight = "norm" in name and name.endswith("weight")
            weight.normal_(1.0 if is_norm_weight else 0.0, 1.0 if "relative" in name else 0.25)
    if family != "T5":
        model.final_logits_bias.normal_(0, 0.5)
    if family == "Marian":  # Marian starts decoding from a zero embedding
        model.model.shared.weight[-1] = 0


def save_tiny_checkpoint(variant, directory, **generation_settings):
    """Save a checkpoint in `directory`, and return its model and tokenizer."""
    family, config = CHECKPOINT_VARIANTS[variant]
    directory.mkdir(parents=True, exist_ok=True)
    tokenizer, tokenizer_config = _TOKENIZER_SAVERS[family](directory)
    if variant in _VARIANTS_WITH_TOKENIZER_JSON:
        tokenizer.save_pretrained(directory)
    torch.manual_seed(0)
    config_class = getattr(transformers, f"{family}Config")
    model = transformers.AutoModelForSeq2SeqLM.from_config(config_class(**config, **tokenizer_config)).eval()
    _randomize_weights(model, variant, family)
    model.generation_config.update(**generation_settings)
    model.save_pretrained(directory)
    return model, tokenizer


@dataclass(frozen=True)
class TinyCheckpoint:
    """A checkpoint directory, as `transformers` and boustro each load it."""

    directory: Path
    reference_model: transformers.PreTrainedModel
    reference_tokenizer: transformers.PreTrainedTokenizerBase
    translator: boustro.Translator  # in float32


@cache
def get_tiny_checkpoint(base_directory, variant):
    """Return the checkpoint of `variant` that all tests in this process share. Do not modify it."""
    directory = base_directory / "tiny-checkpoints" / variant
    model, tokenizer = save_tiny_checkpoint(variant, directory)
    return TinyCheckpoint(
        directory, model, tokenizer, boustro.load(directory, precision="float32", threads=1)
    )


def update_json_file(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
