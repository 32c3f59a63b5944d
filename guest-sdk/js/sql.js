// Like SQLite, except that each statement sees only the rows that may flow to the instance's label.
//
// The app's world needs `import spin:sqlite/sqlite@3.0.0;`.
import { Connection } from "spin:sqlite/sqlite@3.0.0";
import { DifcError } from "./difc.js";

/** @import * as sqlite from "spin:sqlite/sqlite@3.0.0" */
/** An integer is a bigint only if a number cannot hold it. @typedef {null | number | bigint | string | Uint8Array} Value */
/** It takes the place of a `?`. A boolean becomes 1 or 0. @typedef {Value | boolean} Parameter */

export class Database {
  /** @type {Connection | undefined} */
  #connection;
  #depth = 0;

  /**
   * A database that the domain's `databases` names. It opens on first use, so a module may make one as it loads.
   * @param {string} [name]
   */
  constructor(name = "default") {
    /** @readonly */
    this.name = name;
  }

  /**
   * Runs one statement, and returns its rows as arrays.
   * @param {string} statement
   * @param {Parameter[]} parameters
   * @returns {{ columns: string[], rows: Value[][] }}
   */
  execute(statement, ...parameters) {
    const { columns, rows } = this.#use((connection) => connection.execute(statement, parameters.map(toValue)));
    return { columns, rows: rows.map((row) => row.values.map(fromValue)) };
  }

  /**
   * Runs one statement, and returns its rows as objects.
   * @param {string} statement
   * @param {Parameter[]} parameters
   * @returns {Record<string, Value>[]}
   */
  all(statement, ...parameters) {
    const { columns, rows } = this.execute(statement, ...parameters);
    return rows.map((row) => Object.fromEntries(columns.map((name, place) => [name, row[place]])));
  }

  /**
   * Runs one statement, and returns its first row.
   * @param {string} statement
   * @param {Parameter[]} parameters
   */
  get(statement, ...parameters) {
    return this.all(statement, ...parameters).at(0);
  }

  /**
   * Runs one statement that writes.
   * @param {string} statement
   * @param {Parameter[]} parameters
   */
  run(statement, ...parameters) {
    this.execute(statement, ...parameters);
    return this.#use((connection) => ({
      changes: Number(connection.changes()),
      lastInsertRowid: fromInteger(connection.lastInsertRowid()),
    }));
  }

  /**
   * Keeps all of the writes that `work` makes, or none if it throws. `work` may not be async, and may nest another.
   * @template T
   * @param {() => T} work
   * @returns {T}
   */
  transaction(work) {
    const isOutermost = this.#depth === 0;
    this.execute(isOutermost ? "BEGIN IMMEDIATE" : "SAVEPOINT work");
    this.#depth += 1;
    try {
      const result = work();
      if (result instanceof Promise) throw new TypeError("a transaction's function may not be async");
      this.execute(isOutermost ? "COMMIT" : "RELEASE work");
      return result;
    } catch (error) {
      this.#undo(isOutermost ? ["ROLLBACK"] : ["ROLLBACK TO work", "RELEASE work"]);
      throw error;
    } finally {
      this.#depth -= 1;
    }
  }

  /** Gives its handle back. The next use opens it again. */
  close() {
    this.#connection?.[Symbol.dispose]();
    this.#connection = undefined;
  }

  /** @param {string[]} statements */
  #undo(statements) {
    try {
      for (const statement of statements) this.execute(statement);
    } catch {
      // SQLite has rolled back by itself, and the first error says why.
    }
  }

  /**
   * @template T
   * @param {(connection: Connection) => T} work
   */
  #use(work) {
    try {
      return work((this.#connection ??= Connection.open(this.name)));
    } catch (error) {
      const fault = Object(error).payload;
      throw fault?.tag ? this.#error(fault) : error;
    }
  }

  /** @param {sqlite.Error} fault */
  #error(fault) {
    switch (fault.tag) {
      case "io":
        return new DifcError({ tag: "failed", val: fault.val });
      case "database-full":
        return new DifcError({ tag: "limit", val: "the statement needs more than `limits.storage` or `limits.memory`" });
      case "access-denied": {
        const message = `access to the database \`${this.name}\` is denied; the host's terminal says why`;
        return new DifcError({ tag: "denied", val: { tags: [], message } });
      }
      default:
        return new DifcError({ tag: "invalid", val: `there is no database \`${this.name}\`` });
    }
  }
}

/**
 * @param {Parameter} given
 * @returns {sqlite.Value}
 */
function toValue(given) {
  if (given === null) return { tag: "null" };
  if (typeof given === "string") return { tag: "text", val: given };
  if (typeof given === "object" && given[Symbol.toStringTag] === "Uint8Array") return { tag: "blob", val: given };
  if (typeof given === "number" && !Number.isSafeInteger(given)) return { tag: "real", val: given };
  if (typeof given !== "number" && typeof given !== "bigint" && typeof given !== "boolean") {
    throw new TypeError(`a parameter cannot be ${Object.prototype.toString.call(given)}`);
  }
  if (BigInt.asIntN(64, BigInt(given)) !== BigInt(given)) throw new RangeError("the integer does not fit in SQLite's 64 bits");
  return { tag: "integer", val: BigInt(given) };
}

/**
 * @param {sqlite.Value} value
 * @returns {Value}
 */
function fromValue(value) {
  if (value.tag === "null") return null;
  // The bindings' arrays are of another realm, and so fail `instanceof`.
  if (value.tag === "blob") return new Uint8Array(value.val);
  return value.tag === "integer" ? fromInteger(value.val) : value.val;
}

/** @param {bigint} integer */
function fromInteger(integer) {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}
