import pytest

from boustro import BoustroError
from boustro.decoding.directions import DIRECTIONS
from boustro.decoding.options import TranslationOptions
from boustro.option_fields import get_option_specs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_p": 0}, "`top_p` must be between"),
        ({"rerank": "best"}, "`rerank` must be one of agreement, mbr, none"),
        ({"seed": 1}, "`seed` only applies to sampling"),
        ({"pairing": "mean", "beam": 17}, "must be at most 16, got 17"),
        ({"pairing": "mean", "temperature": 1.5}, "`pairing='mean'` does not apply to sampling"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(BoustroError, match=message):
        TranslationOptions(**options)


def test_direction_choices_are_the_implemented_directions():
    assert get_option_specs(TranslationOptions)["direction"].choices == tuple(DIRECTIONS)
