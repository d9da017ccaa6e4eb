// Playback of the steps of a model's beam search.

import { callApi } from "./api.js";
import { createElement, getElement } from "./dom.js";

const MILLISECONDS_PER_STEP = 450;
const DIRECTION_TITLES = { forward: "Forward →", backward: "← Backward", middle: "→ From both ends to the middle ←" };
const stepSlider = getElement("step");
const playButton = getElement("play");
const description = getElement("trace-description");
let trace;
let playbackTimer;

/** Fetch the trace for a translation request, and show its final ranking. */
export async function loadTrace(request, signal) {
  pausePlayback();
  try {
    trace = request.text.trim() ? await callApi("api/trace", request, signal) : null;
    description.textContent = trace?.steps.length
      ? `The beams for “${trace.source}”, one token per step, with their log probabilities.`
      : "Type a sentence to see how the model decodes it.";
  } catch (error) {
    if (signal.aborted) return;
    trace = null;
    description.textContent = error.message;
  }
  getElement("player").hidden = !trace?.steps.length;
  if (!trace?.steps.length) return;
  stepSlider.max = trace.steps.length + 1; // the last position shows the final ranking
  showStep(Number(stepSlider.max));
}

function showStep(stepNumber) {
  const isRanking = stepNumber > trace.steps.length;
  const label = isRanking ? "Final ranking" : `Step ${stepNumber} of ${trace.steps.length}`;
  stepSlider.value = stepNumber;
  stepSlider.ariaValueText = label;
  getElement("step-label").textContent = label;
  getElement("beams").replaceChildren(...(isRanking ? renderRanking() : renderBeams(stepNumber - 1)));
  if (isRanking) pausePlayback();
}

/** Return a heading and a list of hypotheses for each direction. */
function renderBeams(stepIndex) {
  const directions = [...new Set(trace.steps.flat().map(({ direction }) => direction))].sort().reverse();
  return directions.flatMap((direction) => {
    const beams = trace.steps.map((step) => step.filter((hypothesis) => hypothesis.direction === direction));
    const rows = beams[stepIndex].map((hypothesis) => renderHypothesis(hypothesis, beams[stepIndex - 1] ?? []));
    // Pad to the largest beam, so that the layout does not shift between steps.
    const maxRowCount = Math.max(...beams.map((beam) => beam.length));
    while (rows.length < maxRowCount) rows.push(createElement("li", { ariaHidden: true }));
    return [createElement("h3", {}, DIRECTION_TITLES[direction]), createElement("ul", { className: direction }, ...rows)];
  });
}

function renderHypothesis({ head, tail, log_prob: logProb, finished, direction }, previousBeam) {
  if (finished) return renderRow("finished", logProb, createElement("span", { className: direction }, `${head} ✓`));
  // The parent is the longest hypothesis of the previous step that this one extends.
  const [parent = { head: "", tail: "" }] = previousBeam
    .filter((previous) => !previous.finished && head.startsWith(previous.head) && tail.endsWith(previous.tail))
    .sort((a, b) => (b.head + b.tail).length - (a.head + a.tail).length);
  const addedHead = head.slice(parent.head.length);
  const addedTail = tail.slice(0, tail.length - parent.tail.length);
  return renderRow(
    "",
    logProb,
    createElement("span", { className: "head", dir: "auto" }, parent.head, createElement("mark", {}, addedHead)),
    createElement("span", { className: "tail", dir: "auto" }, createElement("mark", {}, addedTail), parent.tail),
  );
}

function renderRanking() {
  const rows = trace.ranking.map(({ text, direction, score }) =>
    renderRow(
      "finished",
      score,
      createElement("span", { className: direction, dir: "auto" }, text),
      createElement("span", { className: "direction-label" }, direction),
    ),
  );
  const heading = createElement("h3", {}, "The finished hypotheses, best first, with their direction and score");
  return [heading, createElement("ul", {}, ...rows)];
}

function renderRow(className, score, leftNode, rightNode = "") {
  const scoreNode = createElement("span", { className: "score" }, score.toFixed(2).replace("-", "−"));
  return createElement("li", { className }, leftNode, createElement("span", { className: "gap" }), rightNode, scoreNode);
}

function startPlayback() {
  if (stepSlider.value === stepSlider.max) showStep(1);
  playButton.textContent = "Pause";
  playbackTimer = setInterval(() => showStep(Number(stepSlider.value) + 1), MILLISECONDS_PER_STEP);
}

function pausePlayback() {
  clearInterval(playbackTimer);
  playbackTimer = undefined;
  playButton.textContent = "Play";
}

playButton.addEventListener("click", () => (playbackTimer ? pausePlayback() : startPlayback()));
stepSlider.addEventListener("input", () => {
  pausePlayback();
  showStep(Number(stepSlider.value));
});
