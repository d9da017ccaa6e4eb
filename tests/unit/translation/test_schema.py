import json

from boustro.translation.results import FLAG_MESSAGES, REPAIRED, Attribution, Candidate
from boustro.translation.schema import serialize_trace, serialize_translation
from boustro.translation.trace import trace_translation
from support.stub_translators import StubTranslator, copy_source


def test_translation_row_has_the_documented_keys_order_and_rounding():
    candidate = Candidate("Hund", -0.12345678, "forward", -0.25, confidence=0.87654)
    assert json.dumps(serialize_translation("dog", [candidate], nbest=1)) == (
        '{"source": "dog", "text": "Hund", "score": -0.123457, "direction": "forward", '
        '"confidence": 0.8765, "review": false, "flags": []}'
    )


def test_explanation_and_candidates_are_present_on_request():
    candidate = Candidate("Hund", 0.0, "backward", 0.0, ("mended",), 1.0, True, (Attribution("Hund", "dog"),))
    fields = (
        '"text": "Hund", "score": 0.0, "direction": "backward", "confidence": 1.0, "review": true, '
        f'"flags": ["mended"], "notes": ["{FLAG_MESSAGES[REPAIRED]}"], '
        '"explanation": [{"text": "Hund", "source": "dog", "reason": "", "confidence": null}]'
    )
    row = serialize_translation("dog", [candidate], nbest=2)
    assert json.dumps(row) == f'{{"source": "dog", {fields}, "candidates": [{{{fields}}}]}}'


def test_trace_has_the_documented_keys():
    result = serialize_trace(
        trace_translation(StubTranslator(copy_source), "no ab. Good night.", {"beam": 1})
    )
    assert list(result) == ["source", "text", "steps", "ranking"]
    assert (result["source"], result["text"]) == ("no ab.", "no ab.")
    assert list(result["steps"][0][0]) == ["direction", "head", "tail", "log_prob", "finished"]
    assert list(result["ranking"][0]) == ["text", "direction", "score"]
