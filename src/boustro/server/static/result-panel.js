// One model's translation, with its low-confidence words, source attributions and alternatives.

import { callApi } from "./api.js";
import { createElement, getElement, wrapRanges } from "./dom.js";
import { findDifferingWords, findOutputRanges, findSourceRanges } from "./text-ranges.js";

const DEFAULT_NBEST = 4;
const MAX_EXPLAINED_CHARACTERS = 1500; // explaining a longer text is too slow for interactive use
// A phrase's probability is spread over more competing options than a token's.
const getLowConfidenceThreshold = (model) => (model.kind === "phrase" ? 0.1 : 0.4);
const renderDifference = (text) => createElement("span", { className: "difference" }, text);

export class ResultPanel {
  element = getElement("result-template").content.firstElementChild.cloneNode(true);
  #output = this.#querySelector(".output");
  #nbest;
  #highlightSource;
  #model;
  #source = "";
  #candidates = [];
  #spans = []; // { start, end, attribution, element } for each explained part of the output
  #activeIndex = -1;

  /** `highlightSource(ranges)` highlights the source text. */
  constructor(maxBeam, highlightSource) {
    this.#nbest = Math.min(DEFAULT_NBEST, maxBeam);
    this.#highlightSource = highlightSource;

    const activateTarget = (event) => this.#activateSpan(this.#spans.findIndex((span) => span.element === event.target));
    this.#output.addEventListener("pointerover", activateTarget);
    this.#output.addEventListener("click", activateTarget);
    this.#output.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.#activateSpan(-1);
    });
    this.#output.addEventListener("blur", () => this.#activateSpan(-1));
    this.#output.addEventListener("keydown", (event) => {
      const offset = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      if (!offset || !this.#spans.length) return;
      event.preventDefault();
      this.#activateSpan(Math.min(Math.max(this.#activeIndex + offset, 0), this.#spans.length - 1));
    });
    this.#querySelector(".copy").addEventListener("click", async (event) => {
      await navigator.clipboard.writeText(this.text);
      event.target.textContent = "Copied";
    });
  }

  get text() {
    return this.#candidates[0]?.text;
  }

  /** Show the translation as soon as possible, and then request its explanation, which is slower. */
  async translate(model, request, signal) {
    this.#model = model;
    this.#querySelector(".model-name").textContent = model.label;
    this.#output.lang = model.target_lang ?? "";
    if (!request.text.trim()) {
      this.#renderCandidates("", []);
      return;
    }
    const isShort = request.text.length <= MAX_EXPLAINED_CHARACTERS;
    const nbest = isShort ? this.#nbest : 1;
    this.element.ariaBusy = true;
    try {
      for (const explain of isShort ? [false, true] : [false]) {
        const result = await callApi("api/translate", { ...request, nbest, explain }, signal);
        this.#renderCandidates(request.text, result.candidates ?? [result]);
      }
    } catch (error) {
      if (signal.aborted) return;
      this.#renderCandidates("", []);
      this.#output.classList.add("error");
      this.#output.textContent = error.message;
    }
  }

  /** Highlight the words that `otherText` lacks. Without `otherText`, remove the highlights. */
  highlightDifferences(otherText) {
    const ranges = otherText && this.text ? findDifferingWords(this.text, otherText) : [];
    if (this.text && !this.#spans.length) this.#output.replaceChildren(...wrapRanges(this.text, ranges, renderDifference));
    for (const { start, end, element } of this.#spans) {
      element.classList.toggle("difference", ranges.some((range) => range.start < end && start < range.end));
    }
  }

  #renderCandidates(source, candidates) {
    const [best, ...alternatives] = candidates;
    this.#source = source;
    this.#candidates = candidates;
    this.#spans = best ? findOutputRanges(best.text, best.explanation ?? []) : [];
    this.element.ariaBusy = false;
    this.#output.classList.remove("error");
    const nodes = best ? wrapRanges(best.text, this.#spans, (text, span) => this.#renderSpan(text, span)) : [];
    this.#output.replaceChildren(...nodes);
    this.#activateSpan(-1);
    Object.assign(this.#querySelector(".copy"), { hidden: !best || !navigator.clipboard, textContent: "Copy" });
    this.#renderWarnings(best);
    this.#renderMemoryMatch(best?.memory_match);
    this.#querySelector(".alternatives").hidden = !alternatives.length;
    const items = alternatives.map((candidate) => createElement("li", {}, this.#renderAlternative(candidate, best)));
    this.#querySelector(".alternatives ul").replaceChildren(...items);
    this.element.dispatchEvent(new Event("render", { bubbles: true }));
  }

  #renderWarnings(candidate) {
    const warnings = (candidate?.notes ?? []).map((note) => `Check this: ${note}.`);
    if (candidate?.review && !warnings.length) warnings.push("Check this: the model's confidence is low.");
    this.#querySelector(".warnings").replaceChildren(...warnings.map((text) => createElement("li", {}, text)));
  }

  #renderMemoryMatch(match) {
    const element = this.#querySelector(".memory-match");
    element.hidden = !match;
    if (!match) return;
    const [heading, source, target] = element.children;
    heading.textContent = `Translation memory: ${Math.floor(match.similarity)}% match`;
    source.textContent = match.source;
    target.textContent = match.target;
  }

  #renderSpan(text, span) {
    const isLowConfidence = (span.attribution.confidence ?? 1) < getLowConfidenceThreshold(this.#model);
    span.element = createElement("span", { className: isLowConfidence ? "word low-confidence" : "word" }, text);
    return span.element;
  }

  #renderAlternative(candidate, best) {
    const nodes = wrapRanges(candidate.text, findDifferingWords(candidate.text, best.text), renderDifference);
    const selectCandidate = () => {
      this.#renderCandidates(this.#source, [candidate, ...this.#candidates.filter((other) => other !== candidate)]);
      this.#output.focus();
    };
    return createElement("button", { type: "button", dir: "auto", onclick: selectCandidate }, ...nodes);
  }

  /** Show the attribution of the span at `index`, or of none if it is -1. */
  #activateSpan(index) {
    this.#activeIndex = index;
    const activeSpan = this.#spans[index];
    for (const span of this.#spans) span.element.classList.toggle("active", span === activeSpan);
    this.#highlightSource(activeSpan ? findSourceRanges(this.#source, activeSpan, this.text.length) : []);
    this.#querySelector(".attribution").textContent = activeSpan ? describeAttribution(activeSpan.attribution) : this.#getHint();
  }

  #getHint() {
    if (!this.#spans.length) return "";
    const legend = this.#output.querySelector(".low-confidence") ? " Underlined words have low confidence." : "";
    return `Point at a word to see its source.${legend}`;
  }

  #querySelector(selector) {
    return this.element.querySelector(selector);
  }
}

function describeAttribution({ text, source, confidence, reason }) {
  const sourceLabel = source ? `“${text}” from “${source}”` : `“${text}” from no single word`;
  const confidenceLabel = confidence === null ? "" : `${Math.round(100 * confidence)}% confidence`;
  return [sourceLabel, confidenceLabel, reason].filter(Boolean).join(" · ");
}
