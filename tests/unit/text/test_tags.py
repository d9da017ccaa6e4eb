import pytest

from boustro.text.tags import pair_tags, parse_tag_name


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["<b>", "<i>", "</i>", "</b>"], [(1, 2), (0, 3)]),
        (["<b>", "<i>", "</b>", "</i>"], [(0, 2)]),
        (["</b>", "<b>", "<b>", "</b>"], [(2, 3)]),
        (['<A href="x">', "</a>"], [(0, 1)]),
    ],
)
def test_only_properly_nested_tags_are_paired(tags, expected):
    parsed = [(index, parse_tag_name(tag), not tag.startswith("</")) for index, tag in enumerate(tags)]
    assert list(pair_tags(parsed)) == expected
