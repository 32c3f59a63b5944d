// A timesheet's JSON API, written as if for one person.
import { brokenConstraint, open } from "./database.js";
import { readJson, Refusal, respond } from "./http.js";
import * as queries from "./queries.js";

/** @import { IncomingRequest, ResponseOutparam } from "wasi:http/types@0.2.12" */

export const incomingHandler = {
  /**
   * @param {IncomingRequest} request
   * @param {ResponseOutparam} out
   */
  async handle(request, out) {
    try {
      respond(out, 200, await answer(request));
    } catch (error) {
      const constraint = brokenConstraint(error);
      if (constraint) respond(out, 422, { error: constraint });
      else if (error instanceof Refusal) respond(out, error.status, { error: error.message });
      else throw error;
    }
  },
};

/** @param {IncomingRequest} request */
async function answer(request) {
  const [path] = (request.pathWithQuery() ?? "/").split("?");
  const [, route, date = ""] = /^(\D*)(\d{4}-\d\d-\d\d)?$/u.exec(path) ?? [];
  const db = open();
  switch (`${request.method().tag} ${route}${date && "DATE"}`) {
    case "get /projects":
      return queries.listProjects(db);
    case "post /manager/projects":
      return queries.addProject(db, projectName(readJson(request)));
    case "get /days":
      return queries.listDays(db);
    case "put /days/DATE":
      return queries.saveDay(db, date, day(readJson(request)));
    case "delete /days/DATE": {
      const deleted = await queries.deleteDay(db, date);
      if (!deleted) throw new Refusal(404, "Nothing is logged on that day.");
      return deleted;
    }
    case "get /totals":
    case "get /manager/totals":
      return queries.totals(db);
    default:
      throw new Refusal(404, "There is no such route.");
  }
}

/** @param {Record<string, unknown>} body */
function projectName({ name }) {
  if (typeof name !== "string" || !name) throw new Refusal(400, "Send a name.");
  return name;
}

/**
 * @param {Record<string, unknown>} body
 * @returns {queries.Day}
 */
function day({ note = "", entries }) {
  if (typeof note !== "string") throw new Refusal(400, "A note is a string.");
  if (!Array.isArray(entries) || entries.length === 0 || !entries.every(isEntry)) {
    throw new Refusal(400, "Send one or more entries, each with a projectId and hours.");
  }
  return { note, entries };
}

/** @param {unknown} entry */
function isEntry(entry) {
  const { projectId, hours } = Object(entry);
  return Number.isSafeInteger(projectId) && Number.isFinite(hours);
}
