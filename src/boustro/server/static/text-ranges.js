// Character ranges for highlighting. The server's attributions give substrings but no offsets.

const wordSegmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** Return { start, end, attribution } for each attribution whose text occurs, in order, in `output`. */
export function findOutputRanges(output, attributions) {
  const spans = [];
  let offset = 0;
  for (const attribution of attributions) {
    const start = attribution.text ? findOccurrences(output, attribution.text, offset).next().value : undefined;
    if (start === undefined) continue;
    offset = start + attribution.text.length;
    spans.push({ start, end: offset, attribution });
  }
  return spans;
}

/** Return the sorted, disjoint source ranges of `span`. Of a repeated word, pick the nearest by relative position. */
export function findSourceRanges(source, span, outputLength) {
  const expectedStart = (span.start / outputLength) * source.length;
  const findNearestRange = (substring) => {
    const starts = [...findOccurrences(source, substring, 0)];
    const wholeWordStarts = starts.filter((start) => !isInsideWord(source, start) && !isInsideWord(source, start + substring.length));
    const candidates = wholeWordStarts.length ? wholeWordStarts : starts;
    const [start] = candidates.sort((a, b) => Math.abs(a - expectedStart) - Math.abs(b - expectedStart));
    return start === undefined ? [] : [{ start, end: start + substring.length }];
  };
  const sourcePhrase = span.attribution.source;
  const phraseRanges = sourcePhrase ? findNearestRange(sourcePhrase) : [];
  const ranges = phraseRanges.length ? phraseRanges : sourcePhrase.split(" ").filter(Boolean).flatMap(findNearestRange);
  ranges.sort((a, b) => a.start - b.start);
  return ranges.filter((range, index) => ranges.slice(0, index).every((earlier) => earlier.end <= range.start));
}

/** Return the ranges of the words of `text` that `otherText` lacks, counting repetitions. */
export function findDifferingWords(text, otherText) {
  const unmatchedWords = Map.groupBy(wordSegmenter.segment(otherText), ({ segment }) => segment);
  return [...wordSegmenter.segment(text)]
    .filter(({ segment }) => segment.trim() && !unmatchedWords.get(segment)?.pop())
    .map(({ segment, index }) => ({ start: index, end: index + segment.length }));
}

/** Yield the offsets of `substring` in `text`, ignoring case. */
function* findOccurrences(text, substring, startOffset) {
  const pattern = new RegExp(substring.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
  pattern.lastIndex = startOffset;
  for (const match of text.matchAll(pattern)) yield match.index;
}

function isInsideWord(text, offset) {
  return offset > 0 && /^[\p{L}\p{N}]{2}$/u.test(text.slice(offset - 1, offset + 1));
}
