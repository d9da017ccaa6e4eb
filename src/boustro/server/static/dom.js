// DOM helpers. They insert strings as text nodes, never as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Split `text` into nodes, with `wrapRange(substring, range)` for each of the sorted, disjoint `ranges`. */
export function wrapRanges(text, ranges, wrapRange) {
  const nodes = [];
  let offset = 0;
  for (const range of ranges) {
    nodes.push(text.slice(offset, range.start), wrapRange(text.slice(range.start, range.end), range));
    offset = range.end;
  }
  return [...nodes, text.slice(offset)];
}
