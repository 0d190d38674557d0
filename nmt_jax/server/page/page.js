// Text from the user or the model is only inserted as text nodes, never parsed as markup.
"use strict";

const MAX_ALIGNMENT_CHARACTERS = 5000; // as in schemas.py
const MAX_ALTERNATIVES = 3;
const TOO_LONG = `Only shown for texts of up to ${MAX_ALIGNMENT_CHARACTERS.toLocaleString("en")} characters.`;
const GLOSSARY_SEPARATOR = /<?[=-]+>|=\s+>|:?=+|[→⇒↔]/;
const CHECK_DESCRIPTIONS = {
  items: "a placeholder, code or address may have changed",
  numbers: "a number may have changed",
  punctuation: "a bracket or other punctuation may be missing",
  glossary: "a glossary term may be missing",
  omission: "part of the text may be missing",
  unknown_token: "the model could not write a character",
};
const SAVED_FIELDS = ["text", "glossary", "source", "target"];

const elements = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));
let languages = null; // null until loaded, and after an error: the server may have restarted with other settings
let debounceMilliseconds = 150;
let debounceTimer;
let abortController = new AbortController();

function createElement(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children);
  return node;
}

async function fetchJson(path, parameters) {
  const { signal } = abortController;
  const body = JSON.stringify({ ...parameters, api_key: elements.key.value });
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const response = await fetch(path, { signal, cache: "no-store", ...(parameters && post) }).catch(() => null);
  const result = await response?.json().catch(() => null); // a proxy's error page is not JSON
  signal.throwIfAborted();
  if (!response) throw new Error("The server does not respond.");
  if (response.ok && result) return result;
  throw new Error(result?.error ?? `The server is unavailable (HTTP ${response.status}).`);
}

// Called before anything changes, so that a late response never replaces a newer one.
function abortRequests() {
  clearTimeout(debounceTimer);
  abortController.abort();
  abortController = new AbortController();
}

function showError(message) {
  const needsKey = message.includes("API key");
  if (needsKey) elements.keyField.hidden = false;
  elements.error.textContent = needsKey && !elements.key.value ? "Enter this server's API key." : message;
  elements.retry.hidden = !message || needsKey;
}

// Without storage, which a browser may deny, the page works but a reload clears it.
function accessStorage(callback) {
  try {
    return callback(sessionStorage);
  } catch {
    return null;
  }
}

function setOptions(select, choices) {
  const selected = select.value || accessStorage((storage) => storage.getItem(select.id));
  select.replaceChildren(...choices.map(({ code, name }) => new Option(name, code, false, code === selected)));
}

function updateTargetOptions() {
  const { targets } = languages.find(({ code }) => code === elements.source.value);
  setOptions(elements.target, languages.filter(({ code }) => targets.includes(code)));
  elements.text.lang = elements.source.value;
  elements.translation.lang = elements.alternatives.lang = elements.target.value;
}

async function loadServerSettings() {
  const settings = await fetchJson("frontend/settings");
  debounceMilliseconds = settings.frontendTimeout;
  elements.keyField.hidden = !settings.keyRequired;
  languages = await fetchJson("languages");
  setOptions(elements.source, languages.filter(({ targets }) => targets.length));
  updateTargetOptions();
}

// In line order: of terms that differ only in case, the server keeps the first.
function parseGlossary() {
  const terms = new Map();
  const invalidLines = [];
  for (const line of elements.glossary.value.split("\n").map((text) => text.trim()).filter(Boolean)) {
    const separator = /[^=>\s] *\t+ *[^=\s]/.test(line) ? /\t+/ : GLOSSARY_SEPARATOR; // tabs allow "=" in a term
    const [source, target, ...rest] = line.split(separator).map((part) => part.trim());
    if (!source || !target || rest.length) invalidLines.push(`“${line}”`);
    else if (!terms.has(source)) terms.set(source, target);
  }
  const examples = invalidLines.slice(0, 3).join(", ");
  elements.glossaryError.textContent = examples && `Not used: ${examples}. Write each line as source = target.`;
  return Object.fromEntries(terms);
}

async function translateText() {
  try {
    if (!languages) await loadServerSettings();
    const glossary = parseGlossary();
    const request = { q: elements.text.value, source: elements.source.value, target: elements.target.value };
    const alternatives = request.q.length <= MAX_ALIGNMENT_CHARACTERS ? MAX_ALTERNATIVES : 0;
    const result = request.q.trim() && (await fetchJson("translate", { ...request, alternatives, glossary }));
    showError("");
    if (!result) return clearResults();
    showCandidates(request, result.translatedText, result.alternatives ?? [], result.failedChecks ?? []);
  } catch (error) {
    if (error.name === "AbortError") return;
    languages = null;
    clearResults();
    showError(error.message);
  }
}

function clearResults() {
  const { translation, failedChecks, alternatives, alternativesNote, alignment, alignmentNote } = elements;
  for (const node of [translation, failedChecks, alternatives, alternativesNote, alignment, alignmentNote]) {
    node.replaceChildren();
  }
  translation.ariaBusy = "false";
  elements.copy.disabled = true;
  elements.copy.textContent = "Copy";
}

function showCandidates(request, selected, alternatives, failedChecks) {
  clearResults();
  elements.translation.textContent = selected;
  elements.copy.disabled = false;
  const warnings = failedChecks.map((check) => CHECK_DESCRIPTIONS[check] ?? check).join("; ");
  elements.failedChecks.textContent = warnings && `Review this translation: ${warnings}.`;
  for (const [index, candidate] of alternatives.entries()) {
    const onclick = () => {
      abortRequests();
      showCandidates(request, candidate, alternatives.with(index, selected), failedChecks);
      elements.alternatives.querySelectorAll("button")[index].focus();
    };
    const button = createElement("button", { dir: "auto", onclick }, candidate);
    elements.alternatives.append(createElement("li", {}, button));
  }
  if (request.q.length > MAX_ALIGNMENT_CHARACTERS) {
    elements.alternativesNote.textContent = elements.alignmentNote.textContent = TOO_LONG;
    return;
  }
  if (!alternatives.length) elements.alternativesNote.textContent = "The model found no other translation.";
  showAlignment(request, selected);
}

async function showAlignment(request, translation) {
  const countLetters = (text) => text.match(/\p{L}/gu)?.length ?? 0;
  try {
    const sentences = await fetchJson("align", { ...request, translation });
    elements.alignment.replaceChildren(...sentences.flatMap(renderAlignedSentence));
    if (countLetters(sentences.flatMap(({ target }) => target).join("")) < countLetters(translation)) {
      elements.alignmentNote.textContent = "Sentences longer than the model's length limit are not aligned.";
    } else if (!sentences.length) {
      elements.alignmentNote.textContent = "There are no words to align.";
    }
  } catch (error) {
    if (error.name !== "AbortError") elements.alignmentNote.textContent = `The alignment failed: ${error.message}`;
  }
}

// A row of source words, then a row of target words, each labelled with its source word.
function renderAlignedSentence({ source, target, links }) {
  const sourceWords = source.map((word) => createElement("span", {}, word));
  const targetWords = target.map((word, index) => {
    const sourceWord = sourceWords[links[index]];
    const button = createElement("button", {}, word, createElement("small", {}, sourceWord.textContent));
    button.onfocus = button.onpointerenter = button.onclick = () => {
      elements.alignment.querySelector(".highlighted")?.classList.remove("highlighted");
      sourceWord.classList.add("highlighted");
    };
    return button;
  });
  return [sourceWords, targetWords].map((words) => createElement("p", { dir: "auto" }, ...words));
}

async function copyTranslation() {
  try {
    await navigator.clipboard.writeText(elements.translation.textContent);
  } catch {
    // The Clipboard API is missing on plain HTTP to another machine.
    getSelection().selectAllChildren(elements.translation);
    if (!document.execCommand("copy")) return;
  }
  elements.copy.textContent = "Copied";
}

// The results on screen are stale from here on, so nothing may select or copy them.
function scheduleTranslation() {
  abortRequests();
  elements.translation.ariaBusy = "true";
  for (const button of [elements.copy, ...elements.alternatives.querySelectorAll("button")]) button.disabled = true;
  debounceTimer = setTimeout(translateText, debounceMilliseconds);
}

document.addEventListener("input", () => {
  if (languages) updateTargetOptions();
  accessStorage((storage) => SAVED_FIELDS.forEach((id) => storage.setItem(id, elements[id].value)));
  scheduleTranslation();
});
elements.copy.onclick = copyTranslation;
elements.retry.onclick = scheduleTranslation;
for (const field of [elements.text, elements.glossary]) {
  field.value ||= accessStorage((storage) => storage.getItem(field.id)) ?? "";
}
translateText();
