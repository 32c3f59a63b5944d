// JSON in, and JSON out.
import { Fields, OutgoingBody, OutgoingResponse, ResponseOutparam } from "wasi:http/types@0.2.12";

/** @import { IncomingRequest } from "wasi:http/types@0.2.12" */

const CHUNK_BYTES = 4096;
const LARGEST_BODY = 4096;
const encoder = new TextEncoder();

/** Something to tell the client. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {IncomingRequest} request
 * @returns {Record<string, unknown>}
 */
export function readJson(request) {
  const text = readText(request);
  try {
    return Object(JSON.parse(text));
  } catch {
    throw new Refusal(400, "The body is not JSON.");
  }
}

/**
 * @param {ResponseOutparam} out
 * @param {number} status
 * @param {unknown} json
 */
export function respond(out, status, json) {
  const response = new OutgoingResponse(Fields.fromList([["content-type", encoder.encode("application/json")]]));
  response.setStatusCode(status);
  const body = response.body();
  ResponseOutparam.set(out, { tag: "ok", val: response });
  const [stream, bytes] = [body.write(), encoder.encode(`${JSON.stringify(json)}\n`)];
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
    stream.blockingWriteAndFlush(bytes.slice(start, start + CHUNK_BYTES));
  }
  stream[Symbol.dispose]();
  OutgoingBody.finish(body, undefined);
}

/** @param {IncomingRequest} request */
function readText(request) {
  const stream = request.consume().stream();
  const bytes = [];
  while (bytes.length <= LARGEST_BODY) {
    try {
      bytes.push(...stream.blockingRead(BigInt(CHUNK_BYTES)));
    } catch (error) {
      if (Object(error).payload?.tag !== "closed") throw error;
      return new TextDecoder().decode(Uint8Array.from(bytes));
    }
  }
  throw new Refusal(413, "The body is too large.");
}
