from dataclasses import replace

from boustro.decoding.directions import BACKWARD, FORWARD, Direction
from boustro.decoding.options import TranslationOptions
from support.factories import make_random_stub, make_stub_generator


def test_each_row_is_paired_with_the_opposite_row_of_equal_rank():
    model = make_random_stub(9, 3)
    generator = replace(
        make_stub_generator(model, "both", 9, None),
        direction=Direction((FORWARD, BACKWARD), synchronous=True),
        compute_length_limit={1: 8, 2: 5}.get,
    )
    generator.generate([(4,), (5, 5)], TranslationOptions(beam=3))
    paired_count = unpaired_count = 0
    for rows in model.step_log:
        for source_index, prefix, opposite_prefix in rows:
            source_prefixes = [tokens for index, tokens, _ in rows if index == source_index]
            beam = [tokens for tokens in source_prefixes if tokens[0] == prefix[0]]
            opposite_beam = [tokens for tokens in source_prefixes if tokens[0] != prefix[0]]
            if opposite_beam:
                assert opposite_prefix == opposite_beam[min(beam.index(prefix), len(opposite_beam) - 1)]
                paired_count += 1
            else:
                assert opposite_prefix is None
                unpaired_count += 1
    assert paired_count and unpaired_count
