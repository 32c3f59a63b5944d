// Takes the place of the SDK's `sql.js`, with plain SQLite and prepared statements.
import Sqlite from "better-sqlite3";

export class Database {
  #file;
  #prepared = new Map();

  /** @param {string} name */
  constructor(name) {
    this.#file = new Sqlite(`${name}.db`);
  }

  /**
   * @param {string} statement
   * @param {unknown[]} parameters
   */
  all(statement, ...parameters) {
    return this.#prepare(statement).all(...parameters);
  }

  /**
   * @param {string} statement
   * @param {unknown[]} parameters
   */
  run(statement, ...parameters) {
    return this.#prepare(statement).run(...parameters);
  }

  /** @param {string} statement */
  #prepare(statement) {
    if (!this.#prepared.has(statement)) this.#prepared.set(statement, this.#file.prepare(statement));
    return this.#prepared.get(statement);
  }
}
