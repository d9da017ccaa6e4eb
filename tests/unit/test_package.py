import boustro


def test_dir_lists_the_public_names_for_completion():
    assert [name for name in dir(boustro) if not name.startswith("_")] == sorted(boustro.__all__)
