import json

from boustro.evaluation.confidence import ConfidenceAnalysis
from boustro.evaluation.evaluate import Evaluation
from boustro.evaluation.label_leakage import LabelLeakage
from boustro.evaluation.schema import serialize_evaluation

SCALARS = {
    "bleu": 1.0,
    "chrf": 2.0,
    "rouge_l": 3.0,
    "exact": 4.0,
    "first4": 5.0,
    "middle4": 6.0,
    "last4": 7.0,
    "signature": "tok:13a",
    "chrf_signature": "nc:6",
    "units": "words",
    "sentences": 8,
    "flagged": 9,
    "sentences_per_second": 10.123456789,
    "low_confidence": 0.5,
}
MEMORY_KEYS = {"exact_matches": 0.0, "without_exact_matches": None}


def test_absent_analyses_are_null():
    expected = SCALARS | {"confidence": None, "leak": None} | MEMORY_KEYS
    assert json.dumps(serialize_evaluation(Evaluation(**SCALARS))) == json.dumps(expected)


def test_analyses_have_the_documented_keys_and_order():
    confidence = {"correlation": 0.25, "reviewed": 3, "reviewed_chrf": None, "other_chrf": 60.0}
    leak = {"true_partner": [1.0, None], "generated_partner": [2.0, None]}
    evaluation = Evaluation(**SCALARS, confidence=ConfidenceAnalysis(**confidence), leak=LabelLeakage(**leak))
    expected = SCALARS | {"confidence": confidence, "leak": leak} | MEMORY_KEYS
    assert json.dumps(serialize_evaluation(evaluation)) == json.dumps(expected)
