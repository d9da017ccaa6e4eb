"""Reading pairs from XLIFF files."""

from support.pair_files import build_xliff_1, build_xliff_2, read_data, read_pairs


def test_version_1_gives_only_finished_sentences(write_file):
    units = """
        <trans-unit><source>A <g>b</g> <x equiv-text="%s"/></source><target>C <g>d</g></target>
          <alt-trans><source>no</source><target>no</target></alt-trans></trans-unit>
        <trans-unit><source>Open</source><alt-trans><target>no</target></alt-trans></trans-unit>
        <trans-unit><source>no</source><target state="needs-review-translation">no</target></trans-unit>
        <group translate="no"><trans-unit><source>no</source><target>no</target></trans-unit></group>
        <trans-unit><source>E. F.</source>
          <seg-source><mrk mtype="seg" mid="1">E.</mrk> <mrk mtype="seg" mid="2">F.</mrk></seg-source>
          <target><mrk mtype="seg" mid="2">H.</mrk> <mrk mtype="seg" mid="1">G.</mrk></target></trans-unit>"""
    corpus = read_data(write_file("p.sdlxliff", build_xliff_1(units)))
    assert corpus.pairs == [("A b %s", "C d"), ("Open", ""), ("E.", "G."), ("F.", "H.")]
    unfinished_message, untranslatable_message = corpus.format_skip_messages()
    assert "marked as unfinished" in unfinished_message and "not for translation" in untranslatable_message


def test_version_2_gives_a_pair_for_each_segment(write_file):
    units = """<unit><originalData><data id="d">no</data></originalData>
        <segment><source>A <pc id="1">b</pc></source><target><sc id="1"/>C<ec/> d</target></segment>
        <ignorable><source>no</source></ignorable>
        <segment state="initial"><source>no</source><target>no</target></segment>
        <segment state="final"><source>E</source><target>F</target></segment></unit>"""
    assert read_pairs(write_file("p.xlf", build_xliff_2(units))) == [("A b", "C d"), ("E", "F")]
