"""Loading, caching, using and fine-tuning Hugging Face checkpoints."""

import pickle
import shutil
from functools import partial
from unittest.mock import Mock

import huggingface_hub
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import boustro
from boustro import BoustroError
from boustro.decoding.beam_search import Hypothesis
from boustro.decoding.directions import FORWARD
from boustro.decoding.generator import SequenceGenerator
from boustro.model_io.huggingface import convert
from boustro.model_io.huggingface.families import ADAPTERS
from boustro.models.transformer.variants import NATIVE_VARIANT, VARIANTS
from boustro.special_tokens import FORWARD_BOS_ID
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.tokenization.unk_replacement import replace_unknown_tokens
from boustro.translation.hypotheses import generate_candidates
from boustro.translation.results import UNKNOWN_TEXT
from boustro.translation.source_encoding import encode_source_chunks
from support.factories import make_number_pairs
from support.stub_translators import translate_input
from support.tiny_checkpoints import CHECKPOINT_VARIANTS, SCORING_PAIRS, get_tiny_checkpoint, update_json_file
from support.training_runs import train_neural_model

pytestmark = pytest.mark.filterwarnings("ignore:Text", "ignore:Recommended")

TEXT_FRAGMENTS = ["one", " two", "í", " {", "}", "</s>", " <pad>", "<s>", "<unk>", " 狗", "<extra_id_0>"]


@pytest.fixture(scope="module")
def get_checkpoint(tmp_path_factory):
    return partial(get_tiny_checkpoint, tmp_path_factory.getbasetemp())


@pytest.fixture
def copy_checkpoint(get_checkpoint, tmp_path):
    return lambda variant: shutil.copytree(get_checkpoint(variant).directory, tmp_path / "copy")


def detokenize_output(bundle, source, output_tokens=None):
    """Return the candidate for a model that generates `output_tokens`, or by default copies `source`."""
    [chunk] = encode_source_chunks(source, bundle.tokenizer, bundle.generation_config)
    hypothesis = Hypothesis(output_tokens or chunk.tokens, 0, 0, FORWARD, False)
    [candidate] = generate_candidates(bundle.tokenizer, [hypothesis], chunk)
    return candidate


def test_every_adapter_has_a_transformer_variant():
    assert {*ADAPTERS, NATIVE_VARIANT} == set(VARIANTS)


@pytest.mark.parametrize("variant", CHECKPOINT_VARIANTS)
@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), min_size=1))
def test_copying_the_source_tokens_preserves_the_text(get_checkpoint, variant, fragments):
    text = "".join(fragments).strip()
    candidate = detokenize_output(get_checkpoint(variant).translator.bundle, text)
    assert (candidate.text, candidate.flags) == (text, ())


def test_unknown_tokens_are_matched_by_their_context():
    replacements = replace_unknown_tokens(
        [5, 0, 6, 7, 0, 8], "ab", [7, 0, 8, 5, 0, 9, 0, 9], 0, lambda _: False
    )
    assert replacements == ["b", "a", "\ufffd"]
    # The unknown first letter of one word is not copied to a different word.
    assert replace_unknown_tokens([5, 0, 6], "Ö", [5, 0, 9, 5, 0, 6], 0, lambda _: True) == ["\ufffd", "Ö"]


def test_dropped_unknown_character_is_flagged(get_checkpoint):
    bundle = get_checkpoint("t5").translator.bundle
    assert detokenize_output(bundle, "one í two", bundle.tokenizer.encode("eins")).flags == (UNKNOWN_TEXT,)


def test_inline_language_tag_overrides_the_prefix_in_every_chunk(get_checkpoint):
    translator = get_checkpoint("marian").translator
    bundle = translator.bundle
    text = ">>fra<< One two. Three four. " + "Five six " * 200
    chunks = encode_source_chunks(text, bundle.tokenizer, bundle.generation_config.with_prefix(">>deu<<"))
    assert len(chunks) > 4
    assert max(len(chunk.tokens) for chunk in chunks) <= 128
    assert {bundle.tokenizer.pieces[chunk.tokens[0]] for chunk in chunks} == {">>fra<<"}
    pair = (">>fra<< One.", "Eins.")
    assert translator.score(*pair, prefix=">>deu<<") == translator.score(*pair)


def test_unknown_language_tag_is_rejected(get_checkpoint):
    with pytest.raises(BoustroError, match=r"no language tag >>xxx<<.*>>fra<<"):
        get_checkpoint("marian").translator.translate("One.", prefix=">>xxx<<")


@pytest.mark.parametrize(
    ("prefix", "inline_prefix"), [("translate it: ", ""), ("Translate this", ""), (None, "translate it: ")]
)
def test_translation_task_splits_sentences_however_it_is_selected(
    copy_checkpoint, prefix, inline_prefix, monkeypatch
):
    directory = copy_checkpoint("t5")
    update_json_file(directory / "config.json", task_specific_params={"a": {"prefix": "translate it: "}})
    translator = boustro.load(directory)
    sources = []
    generate = SequenceGenerator.generate

    def record_sources(generator, batch, *arguments):
        sources.extend(map(list, batch))
        return generate(generator, batch, *arguments)

    monkeypatch.setattr(SequenceGenerator, "generate", record_sources)
    translator.translate(f"{inline_prefix}One two. Three four.", prefix=prefix, beam=1)
    expected = [f"{(prefix or inline_prefix).strip()} {sentence}" for sentence in ("One two.", "Three four.")]
    assert sorted(sources) == sorted(map(translator.bundle.tokenizer.encode_source, expected))


@pytest.mark.parametrize("is_inline", [False, True])
def test_task_prefix_selects_the_locale_of_numbers(copy_checkpoint, is_inline):
    directory = copy_checkpoint("t5")
    prefix = "translate English to German: "
    update_json_file(directory / "config.json", task_specific_params={"a": {"prefix": prefix}})
    translator = boustro.load(directory)
    assert translator.resolve_languages(prefix) == ("en", "de")
    assert (
        translator.translate(prefix * is_inline + "1,200.5", prefix=None if is_inline else prefix)
        == "1.200,5"
    )


@pytest.mark.parametrize("variant", ["t5", "bart", "marian"])
def test_token_bytes_concatenate_to_the_encoded_text(get_checkpoint, variant):
    tokenizer = get_checkpoint(variant).translator.bundle.tokenizer
    text = "one two í 狗" if variant == "bart" else "one two"  # only BART has byte-level pieces
    token_bytes = tokenizer.get_token_bytes()
    assert b"".join(token_bytes[token] for token in tokenizer.encode(text)).decode().strip() == text


@pytest.mark.parametrize("variant", ["t5", "bart", "marian"])
def test_untrained_checkpoint_generates_a_constrained_term(get_checkpoint, variant):
    constraint = LexicalConstraint("two", ("zwei drei",), is_term=True)
    [candidate, *_] = translate_input(get_checkpoint(variant).translator, "One two.", [constraint])
    assert constraint.find_ranges(candidate.text)


def test_prefix_selects_the_generation_settings_of_its_task(get_checkpoint, copy_checkpoint):
    directory = copy_checkpoint("t5")
    tasks = {"short": {"prefix": "say: ", "max_length": 5, "min_length": 4, "num_beams": 2}}
    update_json_file(directory / "config.json", task_specific_params=tasks)
    translator = boustro.load(directory, precision="float32")
    expected_score = get_checkpoint("t5").translator.score("say: One.", "Eins.")
    for prefix in ("say: ", "say:"):
        assert translator.score("One.", "Eins.", prefix=prefix) == expected_score
        [candidate] = translator.candidates("One.", 1, prefix=prefix)
        assert candidate.score == pytest.approx(candidate.log_prob / 4)
    with pytest.raises(BoustroError, match="prefix has"):
        translator.translate("One.", prefix="say " * 600)


def test_text_beyond_the_position_limit_is_truncated_or_rejected(get_checkpoint):
    translator = get_checkpoint("bart").translator
    assert "source_cut" in translator.candidates("one " * 300, 1)[0].flags
    with pytest.raises(BoustroError, match=r"\b199\b"):
        translator.score("one", "one " * 300)


def test_loaded_model_can_be_pickled(get_checkpoint):
    translator = boustro.load(get_checkpoint("t5").directory)
    assert pickle.loads(pickle.dumps(translator)).candidates("One two.") == translator.candidates("One two.")


@pytest.mark.parametrize("layout", ["pickled", "sharded", "aliased"])
def test_weight_file_layouts_give_the_same_model(get_checkpoint, copy_checkpoint, layout):
    checkpoint = get_checkpoint("bart")
    directory = copy_checkpoint("bart")
    weights_path = directory / "model.safetensors"
    tensors = safetensors.torch.load(weights_path.read_bytes())
    weights_path.unlink()
    if layout == "pickled":
        torch.save(checkpoint.reference_model.state_dict(), directory / "pytorch_model.bin")
    elif layout == "sharded":
        checkpoint.reference_model.save_pretrained(directory, max_shard_size="20KB")
    else:
        renamed_tensors = {
            name.removeprefix("model.").replace("shared", "decoder.embed_tokens"): tensor
            for name, tensor in tensors.items()
        }
        safetensors.torch.save_file(renamed_tensors, weights_path)
    pair = SCORING_PAIRS[0]
    assert boustro.load(directory, precision="float32").score(*pair) == checkpoint.translator.score(*pair)


class CreatesFileWhenUnpickled:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def remove_tensor(directory):
    tensors = safetensors.torch.load((directory / "model.safetensors").read_bytes())
    del tensors["decoder.block.1.layer.0.SelfAttention.k.weight"]
    safetensors.torch.save_file(tensors, directory / "model.safetensors")


def replace_weights_with_code(directory):
    (directory / "model.safetensors").unlink()
    content = pickle.dumps({"shared.weight": CreatesFileWhenUnpickled(directory / "executed")}, 2)
    (directory / "pytorch_model.bin").write_bytes(content)


def make_config_edit(**changes):
    return lambda directory: update_json_file(directory / "config.json", **changes)


def make_generation_edit(**changes):
    return lambda directory: update_json_file(directory / "generation_config.json", **changes)


def make_file_overwrite(name, content):
    return lambda directory: (directory / name).write_bytes(content)


CORRUPTIONS_BY_MESSAGE = {
    "lacks the tensor decoder.block.1.layer.0.SelfAttention.k.weight": remove_tensor,
    "could run code": replace_weights_with_code,
    "model type is 'gpt2'": make_config_edit(model_type="gpt2"),
    "config.json implies": make_config_edit(d_ff=36),
    "lacks the tensor lm_head": make_config_edit(tie_word_embeddings=False),
    "epsilon": make_config_edit(layer_norm_epsilon="small"),
    "config.json is not JSON": make_file_overwrite("config.json", b"{"),
    "no tokenizer": lambda directory: (directory / "spiece.model").unlink(),
    "no weights": lambda directory: (directory / "model.safetensors").unlink(),
    "safetensors is truncated": make_file_overwrite("model.safetensors", b"123"),
    "git lfs pull": make_file_overwrite("model.safetensors", b"version https://git-lfs.x"),
    "spiece.model is empty": make_file_overwrite("spiece.model", b""),
    r"tokenizer \(spiece.model\) is": make_file_overwrite("spiece.model", b"123"),
    "does not fit its 90 embeddings": make_generation_edit(eos_token_id=9999),
    "2 EOS tokens": make_generation_edit(eos_token_id=[1, 2]),
    "banned token": make_generation_edit(bad_words_ids=[[9999]]),
    "beam must be": make_generation_edit(num_beams=0),
    "Expected `int`, got `bool`": make_generation_edit(num_beams=True),
    "forced BOS token": make_generation_edit(forced_bos_token_id=10**6),
}


@pytest.mark.parametrize("message", CORRUPTIONS_BY_MESSAGE)
def test_invalid_checkpoint_is_rejected_with_the_reason(copy_checkpoint, message):
    directory = copy_checkpoint("t5")
    CORRUPTIONS_BY_MESSAGE[message](directory)
    with pytest.raises(BoustroError, match=f"Cannot import .*{message}"):
        boustro.load(directory)
    assert not (directory / "executed").exists()


def test_conversion_is_cached_until_the_checkpoint_changes(copy_checkpoint, monkeypatch):
    directory = copy_checkpoint("t5")
    original_files = sorted(directory.iterdir())
    convert_spy = Mock(wraps=convert.convert_checkpoint)
    monkeypatch.setattr(convert, "convert_checkpoint", convert_spy)
    assert boustro.load(directory).candidates("One two.") == boustro.load(directory).candidates("One two.")
    assert convert_spy.call_count == 1
    update_json_file(directory / "generation_config.json", num_beams=7)
    assert boustro.load(directory).bundle.generation_config.beam_size == 7
    assert sorted(directory.iterdir()) == original_files


def test_only_repository_ids_are_downloaded_and_only_once(get_checkpoint, monkeypatch, tmp_path):
    requested_ids = []

    def download_snapshot(repository_id, **_):
        requested_ids.append(repository_id)
        if repository_id != "owner/tiny":
            raise OSError("404")
        return get_checkpoint("t5").directory

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    for name in ("models/typo", "typo", "/no/where", "a/b/c", "../x"):
        with pytest.raises(BoustroError, match="no such directory"):
            boustro.load(name)
    assert not requested_ids
    with pytest.raises(BoustroError, match=r"could not be fetched.*404"):
        boustro.load("owner/absent")
    assert boustro.load("owner/tiny").bundle.imported_from == "owner/tiny"
    requested_ids.clear()
    assert boustro.load("owner/tiny").bundle.config.variant_name == "t5"
    assert not requested_ids


def test_cli_accepts_a_checkpoint_directory(get_checkpoint, run_cli, write_file):
    checkpoint = get_checkpoint("t5")
    flags = ("--prefix", "say: ", "--precision", "float32")
    translation = run_cli("translate", checkpoint.directory, *flags, stdin="One.\n").stdout
    assert translation == checkpoint.translator.translate("One.", prefix="say:") + "\n"
    score = run_cli("score", checkpoint.directory, write_file("pairs.tsv", "One.\tEins.\n"), *flags).stdout
    assert float(score) == pytest.approx(checkpoint.translator.score("say: One.", "Eins."))


def test_training_does_not_overwrite_a_checkpoint_by_default(copy_checkpoint):
    directory = copy_checkpoint("t5")
    with pytest.raises(BoustroError, match=r"already \w+ a model"):
        train_neural_model(SCORING_PAIRS, from_model=directory, out=directory, steps=1, quiet=True)


@pytest.mark.parametrize("variant", ["flan", "bart", "marian"])
def test_fine_tuning_fits_the_data_and_keeps_the_start_embedding(copy_checkpoint, variant, tmp_path):
    directory = copy_checkpoint(variant)
    if variant == "bart":
        update_json_file(directory / "generation_config.json", forced_bos_token_id=0, min_length=56)
    pairs = make_number_pairs(8, 3)
    options = {"prefix": "one", "learning_rate": 0.03, "batch_tokens": 256, "threads": 1, "quiet": True}
    train_neural_model(pairs, from_model=directory, out=tmp_path / "tuned", steps=150, dropout=0, **options)

    translator = boustro.load(tmp_path / "tuned")
    assert translator.translate([source for source, _ in pairs]) == [target for _, target in pairs]
    config = translator.bundle.generation_config
    assert (config.source_prefix, config.constraints.min_length) == ("one", 0)
    assert translator.bundle.imported_from is None
    # Marian's start embedding is all zeros, and must stay so.
    assert translator.bundle.weights["embedding"][FORWARD_BOS_ID].any() == (variant != "marian")


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        (SCORING_PAIRS, {"width": 64}, "`width`"),
        (SCORING_PAIRS, {"direction": "both"}, "cannot be fine-tuned.*both"),
        ([("One.", "一。"), ("Two.", "二。")], {}, r"cannot \w+ the targets"),
    ],
)
def test_fine_tuning_rejects_unsupported_options_and_targets(
    get_checkpoint, tmp_path, pairs, options, message
):
    directory = get_checkpoint("t5").directory
    with pytest.raises(BoustroError, match=message):
        train_neural_model(pairs, from_model=directory, out=tmp_path, steps=1, quiet=True, **options)


def test_fine_tuning_a_native_model_learns_a_new_word_and_retains_the_others(numbers_directory, tmp_path):
    def make_pairs_with_zwo(count, seed):
        return [(source, target.replace("wei", "wo")) for source, target in make_number_pairs(count, seed)]

    translator = train_neural_model(
        make_pairs_with_zwo(600, 1), from_model=numbers_directory, out=tmp_path, steps=150, quiet=True
    )
    assert translator.bundle.direction == "both"
    assert boustro.evaluate(translator, make_pairs_with_zwo(100, 2)).exact > 90
