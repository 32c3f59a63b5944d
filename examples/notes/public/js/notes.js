// The page works without this. With it, the list follows other tabs, and a draft outlives a reload.

const form = /** @type {HTMLFormElement} */ (document.querySelector("#new"));
const draft = /** @type {HTMLTextAreaElement} */ (form.querySelector("textarea"));
const pageField = /** @type {HTMLInputElement} */ (form.querySelector("[name=page]"));
const list = /** @type {HTMLFormElement} */ (document.querySelector("#list"));
const cards = /** @type {HTMLElement} */ (list.querySelector("ul"));
const empty = /** @type {HTMLElement} */ (list.querySelector("#empty"));
const search = /** @type {HTMLInputElement} */ (document.querySelector("#search"));
const statusLine = /** @type {HTMLElement} */ (document.querySelector("#status"));
let asked = 0;

/** Posts `fields`, if there are any, and shows the notes. @param {Record<string, string>} [fields] */
async function update(fields) {
  const number = ++asked;
  const request = fields && { method: "POST", body: new URLSearchParams(fields) };
  const answer = await fetch("/notes/", { headers: { accept: "text/html" }, ...request }).catch(() => undefined);
  if (!answer?.ok) {
    if (fields) statusLine.textContent = "That was not saved. Try again.";
    return false;
  }
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (number === asked) show([...page.querySelectorAll(".notes li")]);
  return true;
}

/** A card that stays is not replaced, so it keeps the focus. @param {Element[]} notes */
function show(notes) {
  const ids = new Set(notes.map((note) => note.id));
  cards.querySelectorAll("li").forEach((card) => ids.has(card.id) || card.remove());
  notes.forEach((note, at) => document.getElementById(note.id) ?? cards.insertBefore(note, cards.children[at] ?? null));
  filter();
}

function filter() {
  const all = [...cards.querySelectorAll("li")];
  const wanted = search.value.trim().toLowerCase();
  for (const card of all) card.hidden = !card.querySelector("p")?.textContent?.toLowerCase().includes(wanted);
  search.hidden = all.length < 4 && !wanted;
  empty.hidden = all.some((card) => !card.hidden);
  empty.textContent = wanted ? "No note has that." : "No notes yet.";
}

/** @param {string} note */
async function add(note) {
  const isSaved = await update({ note, page: pageField.value });
  if (isSaved) [pageField.value, statusLine.textContent] = [crypto.randomUUID(), ""];
  return isSaved;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const note = draft.value;
  if (!(await add(note)) || !draft.value.startsWith(note)) return;
  draft.value = draft.value.slice(note.length);
  localStorage.setItem("draft", draft.value);
  draft.focus();
});

list.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = /** @type {HTMLButtonElement} */ (event.submitter);
  const note = button.previousElementSibling?.textContent ?? "";
  if (!(await update({ delete: button.value }))) return;
  const undo = Object.assign(document.createElement("button"), { id: "undo", className: "quiet", textContent: "Undo" });
  undo.addEventListener("click", () => add(note));
  statusLine.replaceChildren("Deleted. ", undo);
});

// The second half of a double click would land on whatever has moved under it.
addEventListener("click", (click) => click.detail > 1 && click.target instanceof HTMLButtonElement && click.preventDefault());
draft.addEventListener("keydown", (key) => {
  if (key.key !== "Enter" || !(key.ctrlKey || key.metaKey)) return;
  key.preventDefault();
  form.requestSubmit();
});
draft.addEventListener("input", () => localStorage.setItem("draft", draft.value));
search.addEventListener("input", filter);

draft.value ||= localStorage.getItem("draft") ?? "";
filter();
const changes = new EventSource("/_difc/changes");
for (const kind of ["open", "message"]) changes.addEventListener(kind, () => update());
