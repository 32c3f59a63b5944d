// The guest that counter.wit describes, in JavaScript.
import { request as requestCheckpoint } from "difc:host/checkpoint@0.1.0";
import { getDirectories } from "wasi:filesystem/preopens@0.2.12";
import { Fields, OutgoingBody, OutgoingResponse, ResponseOutparam } from "wasi:http/types@0.2.12";
import { getRandomU64 } from "wasi:random/random@0.2.12";

const encoder = new TextEncoder();
const dispose = Symbol.dispose ?? Symbol.for("dispose");
const state = { count: 0, words: [], log: null, kept: [] };

const verbs = {
  count: () => ++state.count,
  random: () => getRandomU64(),
  page: () => "x".repeat(10_240),
  push(word) {
    state.words.push(word);
    return state.words.join(",");
  },
  hold() {
    const [[home]] = getDirectories();
    const file = home.openAt({}, "log", { create: true }, { write: true });
    state.log = { stream: file.appendViaStream(), file };
    return "ok";
  },
  append(word) {
    state.log.stream.blockingWriteAndFlush(encoder.encode(word));
    return "ok";
  },
  churn(word) {
    const opened = Array.from({ length: Number(word) }, () => new Fields());
    const numbers = opened.map((fields) => Object.getOwnPropertySymbols(fields).map((key) => fields[key]).find(Number.isInteger));
    const dropped = [...state.kept, ...opened.filter((_, at) => at % 3 !== 0)];
    dropped.forEach((fields) => fields[dispose]());
    state.kept = opened.filter((_, at) => at % 3 === 0);
    return numbers.join(",");
  },
  print(word) {
    console.log(word);
    return "ok";
  },
  async download(word) {
    const response = await fetch(decodeURIComponent(word));
    return (await response.arrayBuffer()).byteLength;
  },
  async upload(word) {
    const [size, url] = decodeURIComponent(word).split(" ");
    try {
      return await (await fetch(url, { method: "POST", body: "x".repeat(Number(size)) })).text();
    } catch (error) {
      return `caught ${error}`;
    }
  },
  checkpoint() {
    try {
      requestCheckpoint();
      return "ok";
    } catch {
      return "refused";
    }
  },
};

export const incomingHandler = {
  handle(request, out) {
    const [, verb, word] = request.pathWithQuery().split("/");
    request[dispose]();
    const answer = verbs[verb](word);
    return answer instanceof Promise ? answer.then((value) => respond(out, value)) : respond(out, answer);
  },
};

function respond(out, answer) {
  const text = encoder.encode(String(answer));
  const response = new OutgoingResponse(new Fields());
  const body = response.body();
  ResponseOutparam.set(out, { tag: "ok", val: response });
  const stream = body.write();
  for (let start = 0; start < text.length; start += 4096) {
    stream.blockingWriteAndFlush(text.subarray(start, start + 4096));
  }
  stream[dispose]();
  OutgoingBody.finish(body, undefined);
}
