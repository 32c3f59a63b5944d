// All of `difc:host`, for JavaScript guests of difc-host. It is one file, so it can be copied.
//
// The app's world needs `include difc:host/imports@0.1.0;`. Messages, arguments and results are
// JSON, as the other SDKs' are.
import * as cells from "difc:host/cells@0.1.0";
import * as checkpoints from "difc:host/checkpoint@0.1.0";
import * as children from "difc:host/children@0.1.0";
import * as endpoints from "difc:host/endpoints@0.1.0";
import * as files from "difc:host/files@0.1.0";
import * as labels from "difc:host/labels@0.1.0";
import * as mailboxes from "difc:host/mailboxes@0.1.0";
import * as pickles from "difc:host/pickles@0.1.0";
import * as seals from "difc:host/seals@0.1.0";
import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.12";
import { poll } from "wasi:io/poll@0.2.12";

/**
 * What data has been exposed to, and who vouches for it. As an argument, `{}` is the public label.
 * @typedef {{ secrecy: string[], integrity: string[] }} Label
 */
/**
 * The label changes that an instance may make.
 * @typedef {{ clearance: string[], declassify: string[], endorse: string[], demote: string[] }} Privileges
 */
/** @typedef {Sender | Receiver | Cell | Sealed} Attachment */
/**
 * What was received. The receiver has gained `grants`, and not `proves`.
 * @typedef {{ body: unknown, label: Label, grants: Privileges, proves: Privileges, attachments: Attachment[] }} Message
 */
/**
 * Something that an instance could try. `call` names a domain, and `request` a URL.
 * @typedef {{ read: Partial<Label> } | { write: Partial<Label> } | { send: Partial<Label> }
 *   | { become: Partial<Label> } | { call: string } | { request: string } | "print" | "reply"} Action
 */
/** @typedef {{ ready(): boolean, block(): void }} Pollable */

const PUBLIC = { secrecy: [], integrity: [] };
const NO_PRIVILEGES = { clearance: [], declassify: [], endorse: [], demote: [] };
const REUSE_RULE = 11;
/** The host's handle behind each open `Handle`. @type {WeakMap<Handle, any>} */
const handles = new WeakMap();

/** The host did not do as it was asked. */
export class DifcError extends Error {
  /**
   * @param {{ tag: "denied", val: { rule?: number, tags: string[], message: string } }
   *   | { tag: "invalid" | "limit" | "failed", val: string } | { tag: "full" }} fault
   */
  constructor(fault) {
    super(fault.tag === "denied" ? fault.val.message : fault.tag === "full" ? "the mailbox is full" : fault.val);
    this.name = "DifcError";
    this.kind = fault.tag;
    /** For a denial, the flow rule that stood in the way. A bucket or a database does not say. */
    this.rule = fault.tag === "denied" ? fault.val.rule : undefined;
    this.tags = fault.tag === "denied" ? fault.val.tags : [];
  }
}

/**
 * The tag of any text in a family: `member("user", "a b")` is `user:a%20b`.
 * @param {string} family
 * @param {string} value
 */
export function member(family, value) {
  if (!value) throw invalid(`\`${family}:\` is not a tag`);
  const escape = (/** @type {string} */ mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  return `${family}:${encodeURIComponent(value).replace(/[!'()*~]/gu, escape).replaceAll("%40", "@")}`;
}

/**
 * Whether data with one label may flow to a place with another.
 * @param {Partial<Label>} from
 * @param {Partial<Label>} to
 */
export function flowsTo(from, to) {
  const [source, target] = [toLabel(from), toLabel(to)];
  return covers(target.secrecy, source.secrecy) && covers(source.integrity, target.integrity);
}

/** All four privileges over these tags. @param {string[]} tags @returns {Privileges} */
export const privilegesOver = (...tags) => ({ clearance: tags, declassify: tags, endorse: tags, demote: tags });

/**
 * Whether `held` has all of `wanted`, as a message's `proves` might.
 * @param {Partial<Privileges>} held
 * @param {Partial<Privileges>} wanted
 */
export function includes(held, wanted) {
  const lists = Object.values(toPrivileges(held));
  return Object.values(toPrivileges(wanted)).every((tags, place) => covers(lists[place], tags));
}

/** The instance's label now. @returns {Label} */
export const label = () => labels.current();
/** The secrecy that it may rise to, and the integrity that it must keep. @returns {Label} */
export const ceiling = () => labels.ceiling();
/** The privileges that the instance holds. @returns {Privileges} */
export const privileges = () => labels.held();
/** Makes a tag that nobody has seen, and gains every privilege over it. */
export const makeTag = () => call(() => labels.makeTag());
/** Gives up privileges. The policy's come back with the next activation. @param {Partial<Privileges>} some */
export const forget = (some) => call(() => labels.forget(toPrivileges(some)));
/** Adds secrecy tags, within the ceiling. @param {string[]} tags */
export const raise = (...tags) => call(() => labels.raise(tags));
/** Drops secrecy tags. @param {string[]} tags */
export const declassify = (...tags) => call(() => labels.declassify(tags));
/** Adds integrity tags. @param {string[]} tags */
export const endorse = (...tags) => call(() => labels.endorse(tags));
/** Drops integrity tags. @param {string[]} tags */
export const demote = (...tags) => call(() => labels.demote(tags));

/** Throws the error that `action` would. Changes nothing, and is not audited. @param {Action} action */
export function check(action) {
  if (action === "print" || action === "reply") return call(() => labels.check({ tag: action }));
  const [[tag, of] = [], ...more] = Object.entries(action);
  const isOne = more.length === 0;
  if (isOne && (tag === "read" || tag === "write" || tag === "send" || tag === "become")) {
    return call(() => labels.check({ tag, val: toLabel(of) }));
  }
  if (isOne && (tag === "call" || tag === "request")) return call(() => labels.check({ tag, val: of }));
  throw invalid(`there is no action ${JSON.stringify(action)}`);
}

/**
 * Keeps privileges over tags from `makeTag`, beside a granted bucket. Whoever could read an entry
 * written now can gain them.
 * @param {string} bucket
 * @param {string} key
 * @param {Partial<Privileges>} some
 */
export const storePrivileges = (bucket, key, some) => call(() => pickles.store(bucket, key, toPrivileges(some)));

/**
 * Gains the privileges that are stored, and returns them.
 * @param {string} bucket
 * @param {string} key
 * @returns {Privileges | undefined}
 */
export const loadPrivileges = (bucket, key) => call(() => pickles.load(bucket, key));

/** Asks that later instances, and regions, start from this one's state when this activation ends. */
export function checkpoint() {
  try {
    checkpoints.request();
  } catch (error) {
    if (Object(error).payload === "label-changed") {
      const message = "the instance has left its starting label";
      throw new DifcError({ tag: "denied", val: { rule: REUSE_RULE, tags: label().secrecy, message } });
    }
    if (Object(error).payload !== "unsupported") throw error;
    throw new DifcError({ tag: "failed", val: "the host cannot capture this component, or it has drawn random numbers" });
  }
}

/**
 * Makes an empty file with a label of its own, in a mount with `file_labels`.
 * @param {string} path
 * @param {Partial<Label>} own
 */
export const createFile = (path, own) => call(() => files.create(path, toLabel(own)));
/** A file's label. Asking does not raise the instance to it. @param {string} path @returns {Label} */
export const fileLabel = (path) => call(() => files.labelOf(path));

/**
 * Has a descriptor, and all that is opened through it, act as if the instance had this label.
 * @param {object} descriptor A `Descriptor` of `wasi:filesystem`.
 * @param {Partial<Label>} own
 */
export const labelDescriptor = (descriptor, own) => call(() => endpoints.labelDescriptor(Object(descriptor), toLabel(own)));

/**
 * Has an unsent request, and its answer, act as if the instance had this label.
 * @param {object} request An `OutgoingRequest` of `wasi:http`. `fetch` has no handle to label.
 * @param {Partial<Label>} own
 */
export const labelRequest = (request, own) => call(() => endpoints.labelRequest(Object(request), toLabel(own)));

/** Something of the host's, with a label that never changes. It counts against `limits.handles` until it is closed. */
export class Handle {
  /** @returns {Label} */
  get label() {
    return handleOf(this).label();
  }

  close() {
    if (handles.has(this)) dispose(handles.get(this));
    handles.delete(this);
  }
}

/** A handle that can have a label of its own, so that a privilege acts on it and on nothing else. */
export class Endpoint extends Handle {
  /** Has this handle act as if the instance had this label. @param {Partial<Label>} own */
  useAs(own) {
    call(() => handleOf(this).useAs(toLabel(own)));
  }
}

/** Bytes of a fixed size and label that several instances may hold. Each read and write is atomic. */
export class Cell extends Endpoint {
  /**
   * A cell of zeros. A label below the instance's takes privilege.
   * @param {Partial<Label>} own
   * @param {number} size
   */
  constructor(own, size) {
    super();
    handles.set(this, call(() => cells.Cell.make(toLabel(own), u32(size, "size"))));
  }

  /** @returns {number} */
  get size() {
    return handleOf(this).size();
  }

  /**
   * Raises the instance to the cell's label.
   * @param {number} offset
   * @param {number} length
   * @returns {Uint8Array}
   */
  read(offset, length) {
    // The bindings' arrays are of another realm, and so fail `instanceof`.
    return new Uint8Array(call(() => handleOf(this).read(u32(offset, "offset"), u32(length, "length"))));
  }

  /**
   * The instance's secrecy must be, or rise to, the cell's.
   * @param {number} offset
   * @param {Uint8Array} bytes
   */
  write(offset, bytes) {
    if (bytes?.[Symbol.toStringTag] !== "Uint8Array") throw new TypeError("`bytes` must be a Uint8Array");
    call(() => handleOf(this).write(u32(offset, "offset"), bytes));
  }
}

/** A JSON value that can be held, passed on and stored without being seen. A region's result is one. */
export class Sealed extends Handle {
  /**
   * A label below the instance's takes privilege.
   * @param {Partial<Label>} own
   * @param {unknown} value
   */
  constructor(own, value) {
    super();
    handles.set(this, call(() => seals.Sealed.make(toLabel(own), encode(value))));
  }

  /**
   * What a reader with this label would find in a bucket. If there is nothing, `open` says so.
   * @param {string} bucket
   * @param {string} key
   * @param {Partial<Label>} reader
   */
  static load(bucket, key, reader) {
    return wrap(Sealed, call(() => seals.Sealed.load(bucket, key, toLabel(reader))));
  }

  /** Rises to its label, and waits for a region, whose failure is a `DifcError`. @returns {unknown} */
  open() {
    return decode(call(() => handleOf(this).open()));
  }

  /** The same value, unseen, under another label. A lower one takes privilege. @param {Partial<Label>} other */
  relabel(other) {
    return wrap(Sealed, call(() => handleOf(this).relabel(toLabel(other))));
  }

  /**
   * Writes its JSON to a bucket, at its label joined with the instance's. Unless the instance could
   * open it without rising, it is not told how that went.
   * @param {string} bucket
   * @param {string} key
   */
  store(bucket, key) {
    call(() => handleOf(this).store(bucket, key));
  }
}

/** The sending end of a mailbox. */
export class Sender extends Endpoint {
  /** Opens a mailbox that the domain's `sends` names. @param {string} name */
  constructor(name) {
    super();
    handles.set(this, call(() => mailboxes.Sender.open(name)));
  }

  /**
   * Waits while the mailbox is full, or with `wait: false`, throws an error of the kind "full". The
   * sender keeps its own handle to each attachment.
   * @param {unknown} body
   * @param {{ label?: Partial<Label>, grants?: Partial<Privileges>, proves?: Partial<Privileges>,
   *   attachments?: (Sender | Cell | Sealed)[], wait?: boolean }} [options]
   */
  send(body, { label: own, grants = {}, proves = {}, attachments = [], wait = true } = {}) {
    const envelope = { label: own && toLabel(own), grants: toPrivileges(grants), proves: toPrivileges(proves) };
    for (;;) {
      try {
        // A send uses up the parcel's handles, even if it fails.
        call(() => handleOf(this).send({ ...envelope, parcel: pack(body, attachments) }));
        return;
      } catch (error) {
        if (!(wait && error instanceof DifcError && error.kind === "full")) throw error;
      }
      waitFor(this.subscribe());
    }
  }

  /** Ready when a send is worth trying. @returns {Pollable} */
  subscribe() {
    return handleOf(this).subscribe();
  }
}

/** The receiving end of a mailbox. Looking into it raises the instance to its label, message or no message. */
export class Receiver extends Endpoint {
  /** Opens a mailbox that the domain's `receives` names. @param {string} name */
  constructor(name) {
    super();
    handles.set(this, call(() => mailboxes.Receiver.open(name)));
  }

  /**
   * A new mailbox with room for so many messages, of `size` bytes together.
   * @param {Partial<Label>} own
   * @param {{ messages?: number, size?: number }} [room]
   */
  static make(own, { messages = 64, size = 1 << 20 } = {}) {
    return wrap(Receiver, call(() => mailboxes.Receiver.make(toLabel(own), u32(messages, "messages"), u32(size, "size"))));
  }

  /** The other end. */
  sender() {
    return wrap(Sender, call(() => handleOf(this).sender()));
  }

  /** Never waits. @returns {Message | undefined} */
  tryReceive() {
    const message = call(() => handleOf(this).receive());
    if (!message) return undefined;
    const { parcel, label: own = {}, grants, proves } = message;
    return { ...unpack(parcel), label: toLabel(own), grants, proves };
  }

  /** Waits for a message. */
  receive() {
    for (;;) {
      const message = this.tryReceive();
      if (message) return message;
      waitFor(this.subscribe());
    }
  }

  /** Waits for a message, but no longer than this. @param {number} milliseconds */
  receiveWithin(milliseconds) {
    const nanoseconds = Math.min(Math.max(milliseconds, 0) * 1e6, Number.MAX_SAFE_INTEGER);
    const timer = subscribeDuration(BigInt(Math.ceil(nanoseconds)));
    try {
      for (;;) {
        const message = this.tryReceive();
        if (message || timer.ready()) return message;
        waitFor(this.subscribe(), timer);
      }
    } finally {
      dispose(timer);
    }
  }

  /** Ready when a message waits. @returns {Pollable} */
  subscribe() {
    return call(() => handleOf(this).subscribe());
  }

  *[Symbol.iterator]() {
    for (;;) yield this.receive();
  }
}

/**
 * Starts one of the `regions`, by its name, at a label. Never waits.
 *
 * It runs in a clean copy of this component, or in a `domain` that `spawns` names. It has only these
 * `privileges`, and may start so many `children` of its own.
 * @param {Partial<Label>} own
 * @param {string} name
 * @param {unknown} argument
 * @param {{ attachments?: Attachment[], privileges?: Partial<Privileges>, domain?: string, children?: number }} [options]
 */
export function region(own, name, argument, { attachments = [], privileges: some = {}, domain, children: count = 0 } = {}) {
  const child = { domain, label: toLabel(own), privileges: toPrivileges(some), children: u32(count, "children") };
  return wrap(Sealed, call(() => children.spawn(child, name, pack(argument, attachments))));
}

/**
 * Exports what `region` can run: write `export const region = difc.regions({ ... })`. Each function
 * gets the argument, and then the attachments. The world also needs `include difc:host/spawnable@0.1.0;`.
 * @param {Record<string, (argument: any, ...attachments: any[]) => unknown>} functions
 * @returns {object}
 */
export function regions(functions) {
  return {
    /**
     * @param {string} name
     * @param {mailboxes.Parcel} parcel
     */
    async run(name, parcel) {
      try {
        if (!Object.hasOwn(functions, name)) throw invalid(`\`regions\` does not name \`${name}\``);
        const { body, attachments } = unpack(parcel);
        return encode(await functions[name](body, ...attachments));
      } catch (error) {
        // The bindings make the `payload` the export's error.
        throw Object.assign(new Error(String(error)), { payload: String(error) });
      }
    },
  };
}

const ATTACHABLE = { sender: Sender, receiver: Receiver, cell: Cell, sealed: Sealed };

/**
 * @param {unknown} value
 * @param {Attachment[]} attachments
 * @returns {mailboxes.Parcel}
 */
function pack(value, attachments) {
  const share = (/** @type {Attachment} */ own) => {
    const [tag] = Object.entries(ATTACHABLE).find(([, kind]) => own instanceof kind) ?? [];
    if (!tag) throw new TypeError("an attachment must be a Sender, Receiver, Cell or Sealed");
    return /** @type {mailboxes.Attachment} */ ({ tag, val: handleOf(own).share() });
  };
  return { bytes: encode(value), attachments: attachments.map(share) };
}

/** @param {mailboxes.Parcel} parcel */
function unpack({ bytes, attachments }) {
  const adopt = (/** @type {mailboxes.Attachment} */ { tag, val }) =>
    wrap(/** @type {{ prototype: Attachment }} */ (ATTACHABLE[tag]), val);
  return { body: decode(bytes), attachments: attachments.map(adopt) };
}

/** @param {unknown} value */
function encode(value) {
  return new TextEncoder().encode(JSON.stringify(value) ?? "null");
}

/** @param {Uint8Array} bytes */
function decode(bytes) {
  return JSON.parse(new TextDecoder().decode(bytes));
}

/**
 * @template {Handle} T
 * @param {{ prototype: T }} kind
 * @param {unknown} handle
 * @returns {T}
 */
function wrap(kind, handle) {
  const wrapper = Object.create(kind.prototype);
  handles.set(wrapper, handle);
  return wrapper;
}

/** @param {Handle} wrapper */
function handleOf(wrapper) {
  if (!handles.has(wrapper)) throw invalid("the handle is closed");
  return handles.get(wrapper);
}

/** @param {Partial<Label>} own @returns {Label} */
function toLabel(own) {
  return tagLists(PUBLIC, own);
}

/** @param {Partial<Privileges>} some @returns {Privileges} */
function toPrivileges(some) {
  return tagLists(NO_PRIVILEGES, some);
}

/**
 * A slip such as `"payroll"` or `{ secret: [...] }` must not pass for the public label.
 * @template {Record<string, string[]>} T
 * @param {T} none
 * @param {Record<string, string[] | undefined>} given
 * @returns {T}
 */
function tagLists(none, given) {
  const fits = (/** @type {[string, unknown]} */ [key, tags]) => Object.hasOwn(none, key) && Array.isArray(tags ?? []);
  if (Object.prototype.toString.call(given) !== "[object Object]" || !Object.entries(given).every(fits)) {
    throw new TypeError(`expected some of ${JSON.stringify(none)}, not ${JSON.stringify(given)}`);
  }
  return /** @type {T} */ (Object.fromEntries(Object.keys(none).map((key) => [key, given[key] ?? []])));
}

/**
 * @param {string[]} held
 * @param {string[]} wanted
 */
function covers(held, wanted) {
  return wanted.every((tag) => [tag, tag.replace(/:.*/su, ":*"), "*"].some((each) => held.includes(each)));
}

/**
 * The bindings would wrap a number that does not fit.
 * @param {number} number
 * @param {string} name
 */
function u32(number, name) {
  if (number >>> 0 !== number) throw invalid(`\`${name}\` must be a whole number from 0 to 2^32 - 1`);
  return number;
}

/** @param {string} why */
function invalid(why) {
  return new DifcError({ tag: "invalid", val: why });
}

/**
 * @template T
 * @param {() => T} ask
 */
function call(ask) {
  try {
    return ask();
  } catch (error) {
    const fault = Object(error).payload;
    throw fault?.tag ? new DifcError(fault) : error;
  }
}

/**
 * Closes `pollable` afterwards.
 * @param {Pollable} pollable
 * @param {Pollable[]} others
 */
function waitFor(pollable, ...others) {
  poll([pollable, ...others].map(Object));
  dispose(pollable);
}

/** @param {unknown} handle */
function dispose(handle) {
  Object(handle)[Symbol.dispose]();
}
