// Holds a confined app's frame. Every message from the frame is the app's own word, so the host
// decides what becomes of each address in one.

/**
 * @typedef {object} Facts
 * @property {string} pass
 * @property {string} frames The frame's origin.
 * @property {string} address
 * @property {boolean} hasLogin
 * @property {string | null} reader Stands for the user, if the page's route needs one.
 * @property {string} otherLogin
 * @property {string} scriptless Lacks only its reason.
 */

/** @type {Facts} */
const facts = JSON.parse(document.documentElement.dataset.facts ?? "");
const RENEW_EVERY = 60_000;
const GATE_PATIENCE = 2000;
const MAX_TITLE = 200;
const BAD_GATEWAY = 502;
/** The question takes no click until the mouse has been still for this long. */
const STILL_FOR = 700;

// It is in the page from the start, or Back would not find it again after a reload.
const app = /** @type {HTMLIFrameElement} */ (document.getElementById("app"));
const question = /** @type {HTMLDialogElement} */ (document.getElementById("question"));
const sheet = /** @type {Element} */ (question.firstElementChild).attachShadow({ mode: "open" });
let isAsking = false;
let renewed = 0;
/** @type {Promise<boolean> | undefined} */
let renewing;
/** @type {string | undefined} The frame's address, until the host has been asked about it. */
let unasked;
let isAdopting = false;
let isGoing = false;

/** @param {string} id @param {boolean} isShown */
function show(id, isShown) {
  document.getElementById(id)?.toggleAttribute("hidden", !isShown);
}

/** @returns {Promise<boolean>} */
async function canConfine() {
  if (!("credentialless" in HTMLIFrameElement.prototype)) return false;
  const probe = new Worker("/_difc/shell/probe.js");
  const verdict = await new Promise((resolve) => {
    probe.addEventListener("message", (event) => resolve(event.data));
    probe.addEventListener("error", () => resolve(false));
  });
  probe.terminate();
  return verdict === true;
}

/** @param {string} name @param {object} question @returns {Promise<any>} Undefined if it is refused. */
async function ask(name, question = {}) {
  const body = JSON.stringify({ pass: facts.pass, ...question });
  const answer = await fetch(`/_difc/shell/${name}`, { method: "POST", body }).catch(() => undefined);
  if (answer?.ok || answer?.status === 401) show("ended", !answer.ok);
  return answer?.ok ? answer.json() : undefined;
}

/**
 * Gives the frames of this tab their cookie. The gate has no origin, so the app cannot run a script in it.
 * @param {string} ticket
 * @returns {Promise<boolean>}
 */
async function enter(ticket) {
  const gate = Object.assign(document.createElement("iframe"), { name: crypto.randomUUID(), hidden: true });
  gate.setAttribute("credentialless", "");
  gate.setAttribute("sandbox", "allow-scripts");
  const action = `${facts.frames}/_difc/frame/enter`;
  const form = Object.assign(document.createElement("form"), { method: "post", action, target: gate.name });
  form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "ticket", value: ticket }));
  document.body.append(gate, form);
  const listening = new AbortController();
  const hasEntered = await new Promise((resolve) => {
    addEventListener("message", (event) => event.source === gate.contentWindow && resolve(true), listening);
    gate.addEventListener("load", () => setTimeout(() => resolve(false), GATE_PATIENCE));
    form.submit();
  });
  listening.abort();
  gate.remove();
  form.remove();
  return hasEntered;
}

function renew() {
  renewed = Date.now();
  renewing ??= ask("ticket")
    .then((ticket) => ticket !== undefined && enter(ticket))
    .finally(() => (renewing = undefined));
  return renewing;
}

/** @param {URL} url */
function pathOf(url) {
  return url.pathname + url.search + url.hash;
}

/** @param {string} address The frame's own origin stands for this one. */
function outside(address) {
  const url = new URL(address, facts.frames);
  return url.origin === facts.frames && url.protocol !== "blob:" ? location.origin + pathOf(url) : url.href;
}

/** @param {string} address */
async function adopt(address) {
  unasked = address;
  if (isAdopting) return;
  isAdopting = true;
  while (unasked !== undefined) {
    const asked = unasked;
    unasked = undefined;
    const passage = await ask("passage", { address: asked });
    if (passage?.stays) history.replaceState({ reader: facts.reader }, "", passage.address);
  }
  isAdopting = false;
}

/** @param {string} address @param {unknown} how */
async function go(address, how) {
  const isClicked = navigator.userActivation.isActive;
  if (isGoing || isAsking || (how === "in a new tab" && !isClicked)) return;
  isGoing = true;
  const passage = await ask("passage", { address, isClicked, from: location.pathname });
  isGoing = false;
  show("too-long", passage === undefined && document.getElementById("ended")?.hidden === true);
  if (passage === undefined) return;
  if (how === "in a new tab") open(passage.address, "_blank", "noopener");
  else if (passage.stays) app.contentWindow?.location.replace(facts.frames + pathOf(new URL(address)));
  else if (how === "instead") location.replace(passage.address);
  else location.assign(passage.address);
}

/** Shows the host's question over the frame, which is inert meanwhile. @param {string} html @returns {Promise<boolean>} */
function agrees(html) {
  sheet.innerHTML = html;
  const [no, yes] = sheet.querySelectorAll("button");
  let timer = 0;
  // The page may have had its reader clicking fast, where the button now appears.
  const wait = () => {
    clearTimeout(timer);
    yes.disabled = true;
    timer = setTimeout(() => (yes.disabled = false), STILL_FOR);
  };
  const listening = new AbortController();
  addEventListener("pointerdown", () => yes.disabled && wait(), { capture: true, signal: listening.signal });
  wait();
  no.addEventListener("click", () => question.close("no"));
  yes.addEventListener("click", () => question.close("yes"));
  question.returnValue = "";
  question.showModal();
  no.focus({ preventScroll: true });
  return new Promise((resolve) => {
    const answer = () => {
      listening.abort();
      resolve(question.returnValue === "yes");
    };
    question.addEventListener("close", answer, listening);
  });
}

/** The shell sends the request itself, so the page has no say once its reader has agreed. @param {string} held */
async function release(held) {
  let outcome = {};
  // An upload may take longer than a click counts for.
  if (!isAsking && navigator.userActivation.hasBeenActive) {
    isAsking = true;
    const asked = await ask("held", { held });
    if (asked && (await agrees(asked.html))) {
      outcome = await send(asked.action, `token=${asked.token}\nheld=${held}`).catch(() => ({ status: BAD_GATEWAY }));
    }
    // Until now the page could not leave, which would break off the answer and so tell its guest.
    isAsking = false;
    app.focus();
  }
  app.contentWindow?.postMessage({ difc: "released", held, ...outcome }, facts.frames);
}

/** @param {string} action @param {string} agreement @returns {Promise<object>} */
async function send(action, agreement) {
  const sent = await fetch(action, { method: "POST", body: agreement });
  const [status, type, next] = ["difc-status", "content-type", "difc-location"].map((name) => sent.headers.get(name));
  // The host's own refusal may say more than the page may know.
  return status ? { status: Number(status), type, next, body: await sent.arrayBuffer() } : { status: BAD_GATEWAY };
}

async function check() {
  if (await renew()) app.contentWindow?.postMessage("difc: logged in", facts.frames);
}

/** @param {MessageEvent} event */
function hear({ source, data }) {
  if (source !== app.contentWindow) return;
  if (data?.difc === "at") {
    app.title = document.title = String(data.title).slice(0, MAX_TITLE);
    adopt(outside(String(data.address)));
  } else if (data?.difc === "go") {
    go(outside(String(data.address)), data.how);
  } else if (data?.difc === "held") {
    release(String(data.held));
  } else if (data?.difc === "refused" && Date.now() - renewed > GATE_PATIENCE) {
    check();
  }
}

/** @param {string} why */
function giveUp(why) {
  location.replace(facts.scriptless + why + location.hash);
}

async function start() {
  // An address that one user's page chose must not be sent as another user.
  if (history.state?.reader && history.state.reader !== facts.reader) return location.replace(facts.otherLogin);
  history.replaceState({ reader: facts.reader }, "");
  // After Back, the browser itself takes the frame to the page that it had, which waits for its cookie.
  let isWaiting = false;
  addEventListener("message", (event) => (isWaiting ||= event.source === app.contentWindow));
  const loaded = new Promise((resolve) => addEventListener("load", resolve));
  const [isAble, ticket] = await Promise.all([canConfine(), ask("ticket"), loaded]);
  if (!isAble) return giveUp("browser");
  if (ticket === undefined) return show("ended", true);
  if (!(await enter(ticket))) return giveUp("unreachable");
  addEventListener("message", hear);
  if (isWaiting) app.contentWindow?.postMessage("difc: logged in", facts.frames);
  else app.contentWindow?.location.replace(facts.frames + facts.address + location.hash);
  app.hidden = false;
  app.focus();
  addEventListener("hashchange", () => {
    if (!history.state) go(location.href, "instead");
  });
  if (!facts.hasLogin) return;
  renewed = Date.now();
  // A timer alone would be late after the computer has slept.
  setInterval(() => Date.now() - renewed > RENEW_EVERY && check(), 1000);
  document.addEventListener("visibilitychange", () => document.hidden || check());
}

start();
