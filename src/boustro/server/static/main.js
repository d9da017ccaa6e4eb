// The entry point: the model selectors and the source text, and the requests that follow their changes.

import { callApi, setApiKey } from "./api.js";
import { createElement, getElement, wrapRanges } from "./dom.js";
import { setUpFileUpload } from "./files.js";
import { ResultPanel } from "./result-panel.js";
import { loadTrace } from "./trace-player.js";

const sourceInput = getElement("source");
const modelSelect = getElement("model");
const taskSelect = getElement("task");
const directionSelect = getElement("direction");
const comparisonSelect = getElement("comparison");
const traceDetails = getElement("trace");
const languageNames = new Intl.DisplayNames("en", { type: "language" });
let settings;
let modelsByName;
let primaryPanel;
let comparisonPanel;
let abortController;
let debounceTimer;

function getLanguageName(code) {
  try {
    return languageNames.of(code);
  } catch {
    return code; // a model may record any string as its language
  }
}

/** Fill `select` with [value, text] pairs, and hide it if there are fewer than `minVisibleCount`. */
function setOptions(select, options, minVisibleCount = 2) {
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  select.parentElement.hidden = options.length < minVisibleCount;
}

function highlightSource(ranges) {
  const nodes = wrapRanges(`${sourceInput.value}\n`, ranges, (text) => createElement("mark", {}, text));
  getElement("source-highlights").replaceChildren(...nodes);
}

function hasCompatibleSource(model, otherModel) {
  return !model.source_lang || !otherModel.source_lang || model.source_lang === otherModel.source_lang;
}

function handleModelChange() {
  const model = modelsByName.get(modelSelect.value);
  setOptions(taskSelect, model.tasks.map((prefix) => [prefix, prefix]), 1);
  taskSelect.value = model.tasks.find((prefix) => prefix.startsWith("translate")) ?? taskSelect.value;
  setOptions(directionSelect, model.directions.map((direction) => [direction, direction]));

  const comparableModels = [...modelsByName.values()].filter((other) => other !== model && hasCompatibleSource(model, other));
  const previousComparison = comparisonSelect.value;
  setOptions(comparisonSelect, [["", "Nothing"], ...comparableModels.map(({ name, label }) => [name, label])]);
  if (comparableModels.some(({ name }) => name === previousComparison)) comparisonSelect.value = previousComparison;

  getElement("source-label").textContent = model.source_lang ? getLanguageName(model.source_lang) : "Text";
  sourceInput.lang = model.source_lang ?? "";
  traceDetails.hidden = !model.traceable;
  updateTranslations();
}

async function updateTranslations() {
  abortController?.abort();
  abortController = new AbortController();
  const { signal } = abortController;
  const model = modelsByName.get(modelSelect.value);
  const comparisonModel = modelsByName.get(comparisonSelect.value);
  const text = sourceInput.value;
  const request = { model: model.name, text, direction: directionSelect.value, prefix: taskSelect.value || null };
  comparisonPanel.element.hidden = !comparisonModel;
  if (comparisonModel) {
    const prefix = findMatchingTask(comparisonModel, model);
    comparisonPanel.translate(comparisonModel, { model: comparisonModel.name, text, prefix }, signal);
  }
  await primaryPanel.translate(model, request, signal);
  if (!signal.aborted && model.traceable && traceDetails.open) loadTrace(request, signal);
}

/** Return the task prefix of `comparisonModel` that matches what `model` does, or else its first. */
function findMatchingTask(comparisonModel, model) {
  const languagePair = [model.source_lang, model.target_lang].map(getLanguageName).join(" to ");
  const prefix = taskSelect.value || `translate ${languagePair}:`;
  return comparisonModel.tasks.includes(prefix) ? prefix : comparisonModel.tasks[0];
}

function handleSourceInput() {
  highlightSource([]);
  const characterCount = [...sourceInput.value].length;
  getElement("character-count").textContent = characterCount
    ? `${characterCount.toLocaleString()} / ${settings.charLimit.toLocaleString()}`
    : "";
  abortController?.abort();
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(updateTranslations, settings.frontendTimeout);
}

function highlightPanelDifferences() {
  const isComparing = Boolean(comparisonSelect.value);
  primaryPanel.highlightDifferences(isComparing ? comparisonPanel.text : undefined);
  comparisonPanel.highlightDifferences(isComparing ? primaryPanel.text : undefined);
}

async function initializePage() {
  const { models, max_beam: maxBeam } = await callApi("api/models");
  for (const model of models) {
    const languagePair = model.source_lang && model.target_lang ? `, ${model.source_lang} → ${model.target_lang}` : "";
    model.label = `${model.name} (${model.kind}${languagePair})`;
  }
  modelsByName = new Map(models.map((model) => [model.name, model]));
  setOptions(modelSelect, models.map(({ name, label }) => [name, label]), 1);

  primaryPanel = new ResultPanel(maxBeam, highlightSource);
  comparisonPanel = new ResultPanel(maxBeam, highlightSource);
  getElement("results").append(primaryPanel.element, comparisonPanel.element);
  getElement("results").addEventListener("render", highlightPanelDifferences);

  setUpFileUpload(settings.supportedFilesFormat, () => ({ model: modelSelect.value, prefix: taskSelect.value }));
  sourceInput.addEventListener("input", handleSourceInput);
  modelSelect.addEventListener("change", handleModelChange);
  for (const select of [taskSelect, directionSelect, comparisonSelect]) select.addEventListener("change", updateTranslations);
  traceDetails.addEventListener("toggle", () => {
    if (traceDetails.open) updateTranslations();
  });

  getElement("page-error").hidden = true;
  getElement("api-key-form").hidden = true;
  getElement("workspace").hidden = false;
  handleModelChange();
  sourceInput.focus();
}

function showError(error) {
  Object.assign(getElement("page-error"), { hidden: false, textContent: error.message });
}

getElement("api-key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setApiKey(getElement("api-key").value);
  initializePage().catch(showError);
});

try {
  settings = await callApi("frontend/settings");
  await initializePage();
} catch (error) {
  if (settings?.keyRequired) {
    getElement("api-key-form").hidden = false;
    getElement("api-key").focus();
  } else {
    showError(error);
  }
}
