"""The result of one search, whose lower-ranked candidates are only built on demand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from boustro.translation.results import Candidate
from boustro.translation.sentence_joining import join_candidates


@dataclass(frozen=True, slots=True)
class LazyCandidates:
    """Candidates with distinct texts, best first. It can be iterated any number of times."""

    best: list[Candidate]  # already built
    generate_all: Callable[[], Iterable[Candidate]] = tuple  # may repeat texts, including those of `best`

    @classmethod
    def build_best(cls, generate_all: Callable[[], Iterable[Candidate]], n: int) -> "LazyCandidates":
        """Build the first `n` distinct candidates immediately, in the calling thread."""
        return cls(list(islice(cls([], generate_all), n)), generate_all)

    def __iter__(self) -> Iterator[Candidate]:
        yield from self.best
        seen_texts = {candidate.text for candidate in self.best}
        for candidate in self.generate_all():
            if candidate.text not in seen_texts:
                seen_texts.add(candidate.text)
                yield candidate


def join_chunk_results(
    results: Sequence[LazyCandidates], n: int, direction: str, is_ranked: bool = True
) -> Iterable[Candidate]:
    """Return the candidates for a text from the `results` of its chunks. An empty text has no chunks."""
    if not results:
        return [Candidate("", 0.0, direction, 0.0)]
    if len(results) == 1:
        return results[0]
    return join_candidates([result.best for result in results], n, is_ranked)
