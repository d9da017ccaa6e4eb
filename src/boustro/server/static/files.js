// Translation of a file that the user selects or drops on the page.

import { callApi } from "./api.js";
import { createElement, getElement } from "./dom.js";

const TABLE_FILENAME = /\.(csv|tsv|xls[xm]|jsonl|ndjson)$/i;

/** Attach the upload handlers. `getModelFields()` returns the request fields that select the model. */
export function setUpFileUpload(suffixes, getModelFields) {
  const fileInput = getElement("file");
  const statusElement = getElement("file-status");
  const optionsForm = getElement("file-options");
  let file;
  let abortController;

  async function uploadFile() {
    abortController?.abort();
    abortController = new AbortController();
    const { signal } = abortController;
    const formData = new FormData(optionsForm);
    for (const [name, value] of Object.entries({ ...getModelFields(), file })) formData.set(name, value);
    statusElement.replaceChildren(`Translating ${file.name}…`);
    try {
      const { translatedFileUrl: href, filename, notes } = await callApi("translate_file", formData, signal);
      statusElement.replaceChildren(
        createElement("a", { href, download: filename }, `Download ${filename}`),
        createElement("ul", { className: "warnings" }, ...notes.map((note) => createElement("li", {}, note))),
      );
    } catch (error) {
      if (signal.aborted) return;
      statusElement.replaceChildren(createElement("span", { className: "error" }, error.message));
      // The server uses these words when a request field would fix the error.
      if (error.message.includes("the field")) optionsForm.hidden = false;
    }
  }

  function handleFiles(files) {
    if (files.length !== 1) {
      statusElement.replaceChildren("Select one file at a time.");
      return;
    }
    [file] = files;
    const isTable = TABLE_FILENAME.test(file.name);
    optionsForm.reset();
    optionsForm.hidden = !isTable;
    for (const label of optionsForm.querySelectorAll(".table-option")) label.hidden = !isTable;
    uploadFile();
  }

  fileInput.accept = suffixes.join();
  getElement("select-file").addEventListener("click", () => fileInput.click());
  fileInput.addEventListener("change", () => {
    handleFiles([...fileInput.files]);
    fileInput.value = ""; // so that selecting the same file again fires another change event
  });
  optionsForm.addEventListener("submit", (event) => {
    event.preventDefault();
    uploadFile();
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") handleFiles([...event.dataTransfer.files]);
    });
  }
}
