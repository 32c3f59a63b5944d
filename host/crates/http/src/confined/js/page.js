// Makes an unchanged app feel at home in its frame. The app can undo all of this, so nothing here
// keeps it from leaking.

/**
 * @typedef {object} Kept
 * @property {string} shell The shell's origin.
 * @property {[string, string][] | null} items What the host has of `localStorage`, each part as JSON.
 * @property {boolean} isRestored Whether an earlier page in this frame has taken those items.
 */

/** @param {Kept} kept */
// oxlint-disable-next-line no-unused-vars -- the host appends the call
function start(kept) {
  document.currentScript?.remove();
  // The app may replace these.
  const [request, Request] = [fetch.bind(window), XMLHttpRequest];
  const real = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
  /** @returns {string} */
  const ownCookies = () => real?.get?.call(document);
  /** @param {object} message */
  const tell = (message) => parent.postMessage(message, kept.shell);

  followAddress();
  passLinksOn();
  awaitReleases();
  keepCookies();
  keepStorage();
  new PerformanceObserver((loads) => {
    const statuses = loads.getEntries().map((load) => /** @type {PerformanceResourceTiming} */ (load).responseStatus);
    if (statuses.includes(401)) tell({ difc: "refused" });
  }).observe({ type: "resource" });

  /** @returns {EventTarget} */
  function navigation() {
    return /** @type {any} */ (window).navigation;
  }

  function followAddress() {
    let last = "";
    const report = () => {
      const now = `${location.href} ${document.title}`;
      if (now !== last) tell({ difc: "at", address: location.href, title: document.title });
      last = now;
    };
    report();
    navigation().addEventListener("currententrychange", report);
    addEventListener("DOMContentLoaded", report);
    new MutationObserver(report).observe(document.head, { subtree: true, childList: true, characterData: true });
  }

  function passLinksOn() {
    /** @param {URL} url */
    const isOutward = (url) => url.origin !== origin && !["about:", "data:", "javascript:"].includes(url.protocol);
    /** @param {URL} url @param {boolean} inNewTab */
    const go = (url, inNewTab) => tell({ difc: "go", address: url.href, how: inNewTab ? "in a new tab" : "next" });

    /** @param {MouseEvent} click */
    const onClick = (click) => {
      const link = click.composedPath().find((node) => node instanceof HTMLAnchorElement || node instanceof HTMLAreaElement);
      if (!link?.href || click.defaultPrevented || click.button > 1) return;
      const url = new URL(link.href);
      if (link.hasAttribute("download") && !isOutward(url)) return;
      const target = link.target || (document.querySelector("base")?.target ?? "");
      const isForTop = ["_top", "_parent"].includes(target);
      const inNewTab = click.button === 1 || click.ctrlKey || click.metaKey || !(isForTop || ["", "_self"].includes(target));
      if (!inNewTab && !isForTop && !isOutward(url)) return;
      click.preventDefault();
      if (isOutward(url) || (inNewTab && url.protocol !== "blob:")) go(url, inNewTab);
      else location.assign(url);
    };
    addEventListener("click", onClick);
    addEventListener("auxclick", onClick);
    navigation().addEventListener("navigate", (/** @type {any} */ event) => {
      const url = new URL(event.destination.url);
      const isDownload = event.downloadRequest !== null && url.protocol === location.protocol;
      if (event.formData || !(isOutward(url) || isDownload)) return;
      event.preventDefault();
      if (isOutward(url)) go(url, false);
      else download(url, event.downloadRequest);
    });
    window.open = (address) => {
      if (address) go(new URL(address, document.baseURI), true);
      return null;
    };
  }

  /** The browser's own request for a `download` link would lack the frame's cookie. @param {URL} url @param {string} name */
  async function download(url, name) {
    const answer = await request(url);
    if (!answer.ok) return alert(`The download failed, with status ${answer.status}.`);
    const disposition = answer.headers.get("content-disposition") ?? "";
    const escaped = /filename\*=utf-8''([^;]+)/i.exec(disposition)?.[1];
    const given = escaped ? decodeURIComponent(escaped) : /filename="?([^";]+)/i.exec(disposition)?.[1];
    const link = document.createElement("a");
    link.download = given || name || decodeURIComponent(url.pathname.split("/").at(-1) ?? "");
    link.href = URL.createObjectURL(await answer.blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  // A request to a route with `releases` waits until the shell has asked the user.
  function awaitReleases() {
    /** @param {string} held @returns {Promise<{ status: number, type?: string, next?: string, body?: ArrayBuffer }>} */
    const outcome = (held) =>
      new Promise((resolve) => {
        addEventListener("message", ({ source, data }) => source === parent && data?.held === held && resolve(data));
        tell({ difc: "held", held });
      });
    window.fetch = async (...parts) => {
      const answer = await request(...parts);
      const held = answer.status === 428 && answer.headers.get("difc-held");
      if (!held) return answer;
      const { status, type, next, body } = await outcome(held);
      if (!status) return new Response("The user did not send this.\n", { status: 403 });
      if (next) return request(next);
      return new Response(body?.byteLength ? body : null, { status, headers: type ? { "content-type": type } : {} });
    };
    addEventListener("DOMContentLoaded", async () => {
      const notice = document.getElementById("difc-held");
      if (!notice?.dataset.ticket) return;
      const { status, next } = await outcome(notice.dataset.ticket);
      if (!status) history.back();
      else if (next) tell({ difc: "go", address: new URL(next, location.href).href, how: "instead" });
      else notice.textContent = status < 400 ? "It was sent." : `Sending it failed, with status ${status}.`;
    });
  }

  // The host keeps the app's cookies. It changes one of the frame's own whenever a reply sets one.
  function keepCookies() {
    let [text, asOf] = ["", ""];
    const state = () => `${location.pathname} ${ownCookies()}`;
    /** @param {string} [line] */
    const exchange = (line) => {
      const address = `${origin}/_difc/frame/cookies?path=${encodeURIComponent(location.pathname)}`;
      try {
        const asking = new Request();
        asking.open(line === undefined ? "GET" : "POST", address, false);
        asking.send(line);
        if (asking.status === 200) [text, asOf] = [asking.responseText, state()];
      } catch {
        // A page that is closing may not wait.
        if (line !== undefined) navigator.sendBeacon(address, line);
      }
    };
    Object.defineProperty(Document.prototype, "cookie", {
      ...real,
      get() {
        if (asOf !== state()) exchange();
        return text;
      },
      set(line) {
        exchange(String(line));
      },
    });
  }

  // The frame's own storage is the working copy, and the host is sent each change.
  function keepStorage() {
    const storage = localStorage;
    const { getItem, key } = Storage.prototype;
    const read = () => {
      const names = Array.from({ length: storage.length }, (_, at) => key.call(storage, at) ?? "");
      return new Map(names.map((name) => [name, getItem.call(storage, name) ?? ""]));
    };
    /** @param {boolean} isUnsaved Asks that the next page be told what the host has. */
    const markUnsaved = (isUnsaved) =>
      real?.set?.call(document, `difc-unsaved=1; Max-Age=${isUnsaved ? 86400 : 0}; Path=/; Secure; SameSite=None; Partitioned`);
    /** @type {Map<string, string>} */
    let saved = kept.items ? new Map(kept.items.map(([name, value]) => [JSON.parse(name), JSON.parse(value)])) : read();
    if (!kept.isRestored) saved.forEach((value, name) => storage.setItem(name, value));
    let saving = 0;
    let isDue = false;

    /** @param {boolean} isClosing */
    const save = async (isClosing) => {
      if (saving > 0 && !isClosing) return;
      const now = read();
      const changed = [...new Set([...saved.keys(), ...now.keys()])].filter((name) => saved.get(name) !== now.get(name));
      if (changed.length === 0) return;
      // As JSON, a string keeps even half of a surrogate pair.
      const items = changed.map((name) => [JSON.stringify(name), now.has(name) ? JSON.stringify(now.get(name)) : null]);
      const body = new Blob([JSON.stringify(items)]);
      saving += 1;
      markUnsaved(true);
      const sent = request(`${origin}/_difc/frame/storage`, { method: "POST", body, keepalive: body.size < 30_000 });
      const answer = await sent.catch(() => undefined);
      saving -= 1;
      if (!answer?.ok && answer?.status !== 413) return;
      saved = now;
      markUnsaved(false);
      save(false);
    };
    for (const name of ["setItem", "removeItem", "clear"]) {
      const own = Storage.prototype[name];
      Storage.prototype[name] = function (/** @type {unknown[]} */ ...parts) {
        own.apply(this, parts);
        if (this !== storage || isDue) return;
        isDue = true;
        setTimeout(() => {
          isDue = false;
          save(false);
        });
      };
    }
    // Nothing tells of `localStorage.name = value`.
    setInterval(() => save(false), 1000);
    addEventListener("pagehide", () => save(true));
  }
}
