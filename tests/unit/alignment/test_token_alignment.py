from boustro.alignment.token_alignment import align_tokens


def test_tokens_align_despite_case_accents_and_attached_punctuation():
    training_pairs = [
        ("le chat dort", "the cat sleeps"),
        ("le depute dort", "the member sleeps"),
        ("un chat mange", "a cat eats"),
        ("un depute mange", "a member eats"),
    ] * 20
    test_pairs = [("«DÉPUTÉ», dort.", "sleeps, Member."), ("", "alone"), ("", "")]
    alignments = align_tokens(training_pairs + test_pairs, thread_count=2, model="ibm1")
    assert [alignments[len(training_pairs) + i] for i in range(3)] == [[(0, 1), (1, 0)], [], []]
