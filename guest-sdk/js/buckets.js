// Like `wasi:keyvalue`, except that the host keeps each label's entries apart.
//
// The app's world needs `include wasi:keyvalue/imports@0.2.0-draft2;`.
import * as atomics from "wasi:keyvalue/atomics@0.2.0-draft2";
import * as batch from "wasi:keyvalue/batch@0.2.0-draft2";
import * as store from "wasi:keyvalue/store@0.2.0-draft2";
import { DifcError } from "./difc.js";

/** Text is stored as UTF-8. @typedef {string | Uint8Array} Value */

/** Maps text to bytes. A write is on disk when it returns. */
export class Bucket {
  /** @type {store.Bucket | undefined} */
  #handle;

  /**
   * A bucket that the domain's `buckets` names. It opens on first use, so a module may make one as it loads.
   * @param {string} [name]
   */
  constructor(name = "default") {
    /** @readonly */
    this.name = name;
  }

  /** @param {string} key @returns {Uint8Array | undefined} */
  get(key) {
    return fromBytes(this.#use((bucket) => bucket.get(key)));
  }

  /** The value as UTF-8. @param {string} key */
  getText(key) {
    const bytes = this.get(key);
    return bytes && new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  }

  /** @param {string} key @param {Value} value */
  set(key, value) {
    this.#use((bucket) => bucket.set(key, toBytes(value)));
  }

  /** @param {string} key */
  has(key) {
    return this.#use((bucket) => bucket.exists(key));
  }

  /** @param {string} key */
  delete(key) {
    this.#use((bucket) => bucket.delete(key));
  }

  /** @returns {Generator<string>} */
  *keys() {
    /** @type {string | undefined} */
    let cursor;
    do {
      const page = this.#use((bucket) => bucket.listKeys(cursor));
      yield* page.keys;
      ({ cursor } = page);
    } while (cursor !== undefined);
  }

  /** The entries that exist. @param {string[]} keys @returns {Map<string, Uint8Array>} */
  getMany(keys) {
    const found = this.#use((bucket) => batch.getMany(bucket, toList(keys)));
    return new Map(found.flatMap(([key, value]) => (value ? [[key, new Uint8Array(value)]] : [])));
  }

  /** Writes all of them, or none. @param {Iterable<[string, Value]>} entries */
  setMany(entries) {
    this.#use((bucket) => batch.setMany(bucket, Array.from(entries, ([key, value]) => [key, toBytes(value)])));
  }

  /** Deletes all of those that exist, or none. @param {string[]} keys */
  deleteMany(keys) {
    this.#use((bucket) => batch.deleteMany(bucket, toList(keys)));
  }

  /**
   * Adds to a counter, which is decimal text and starts at 0.
   * @param {string} key
   * @param {number | bigint} [by]
   * @returns {number | bigint} The sum, as a bigint only if a number cannot hold it.
   */
  increment(key, by = 1) {
    if (BigInt.asIntN(64, BigInt(by)) !== BigInt(by)) throw new RangeError("`by` does not fit in 64 bits");
    const sum = this.#use((bucket) => atomics.increment(bucket, key, BigInt(by)));
    return Number.isSafeInteger(Number(sum)) ? Number(sum) : sum;
  }

  /**
   * Replaces a value with `change(value)`, and does so again if another writer came first.
   * @template {Value} T
   * @param {string} key
   * @param {(value: Uint8Array | undefined) => T} change
   * @returns {T}
   */
  modify(key, change) {
    let attempt = this.#use((bucket) => atomics.Cas.new(bucket, key));
    for (;;) {
      const value = change(fromBytes(this.#use(() => attempt.current())));
      try {
        atomics.swap(attempt, toBytes(value));
        return value;
      } catch (error) {
        const fault = Object(error).payload;
        if (fault?.tag !== "cas-failed") throw fault?.tag ? this.#error(fault.val) : error;
        attempt = fault.val;
      }
    }
  }

  /** Gives its handle back. The next use opens it again. */
  close() {
    this.#handle?.[Symbol.dispose]();
    this.#handle = undefined;
  }

  /**
   * @template T
   * @param {(bucket: store.Bucket) => T} work
   */
  #use(work) {
    try {
      return work((this.#handle ??= store.open(this.name)));
    } catch (error) {
      const fault = Object(error).payload;
      throw fault?.tag ? this.#error(fault) : error;
    }
  }

  /** @param {store.Error} fault */
  #error(fault) {
    if (fault.tag === "other") return new DifcError({ tag: "failed", val: fault.val });
    if (fault.tag === "no-such-store") return new DifcError({ tag: "invalid", val: `there is no bucket \`${this.name}\`` });
    const message = `access to the bucket \`${this.name}\` is denied; the host's terminal says why`;
    return new DifcError({ tag: "denied", val: { tags: [], message } });
  }
}

/** @param {Value} value */
function toBytes(value) {
  if (typeof value === "string") return new TextEncoder().encode(value);
  if (value?.[Symbol.toStringTag] === "Uint8Array") return value;
  throw new TypeError("a value must be a string or a Uint8Array");
}

/** The bindings' arrays are of another realm, and so fail `instanceof`. @param {Uint8Array | undefined} bytes */
function fromBytes(bytes) {
  return bytes && new Uint8Array(bytes);
}

/** A string would pass for one key for each letter. @param {string[]} keys */
function toList(keys) {
  if (!Array.isArray(keys)) throw new TypeError("expected an array of keys");
  return keys;
}
