// Drizzle's sqlite-proxy driver, over Spin's sqlite interface.
import { drizzle } from "drizzle-orm/sqlite-proxy";
import { Connection } from "spin:sqlite/sqlite@3.0.0";
import * as schema from "./schema.js";

/** @import { Value } from "spin:sqlite/sqlite@3.0.0" */
/** @typedef {ReturnType<typeof open>} Database */
/** @typedef {null | number | bigint | string | Uint8Array} Plain */

export function open() {
  const connection = Connection.open("default");
  return drizzle(
    async (statement, parameters, method) => {
      const result = connection.execute(statement, parameters.map(toValue));
      const rows = result.rows.map((row) => row.values.map(fromValue));
      return { rows: method === "get" ? rows[0] : rows };
    },
    { schema },
  );
}

/**
 * SQLite's message, if the error is that a statement broke a constraint.
 * @param {unknown} error
 * @returns {string | undefined}
 */
export function brokenConstraint(error) {
  // Drizzle wraps the error of the bindings, whose payload is the interface's `error`.
  const failure = Object(error).cause?.payload;
  return failure?.tag === "io" && failure.val.includes("constraint failed") ? failure.val : undefined;
}

/**
 * @param {Plain} plain
 * @returns {Value}
 */
function toValue(plain) {
  if (plain === null) return { tag: "null" };
  if (typeof plain === "string") return { tag: "text", val: plain };
  if (plain instanceof Uint8Array) return { tag: "blob", val: plain };
  if (typeof plain === "bigint" || Number.isSafeInteger(plain)) return { tag: "integer", val: BigInt(plain) };
  return { tag: "real", val: plain };
}

/**
 * @param {Value} value
 * @returns {Plain}
 */
function fromValue(value) {
  if (value.tag === "null") return null;
  return value.tag === "integer" ? Number(value.val) : value.val;
}
