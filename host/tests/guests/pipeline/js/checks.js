// Checks of the SDK, which languages.rs runs at the label `t`, with `declassify` for it.
import { getDirectories } from "wasi:filesystem/preopens@0.2.12";
import { Fields, OutgoingRequest } from "wasi:http/types@0.2.12";
import { Bucket } from "./buckets.js";
import * as difc from "./difc.js";
import { Database } from "./sql.js";

const T = { secrecy: ["t"], integrity: [] };
const U = { secrecy: ["u"] };

function same(found, expected) {
  const show = (value) => JSON.stringify(value, (_, part) => (typeof part === "bigint" ? `${part}n` : part));
  if (show(found) !== show(expected)) throw new Error(`${show(found)} is not ${show(expected)}`);
}

/** `kind` is a DifcError's kind, or another error's name. */
function fails(kind, attempt) {
  try {
    attempt();
  } catch (error) {
    if ((error.kind ?? error.name) !== kind) throw error;
    return error;
  }
  throw new Error(`no ${kind}`);
}

export function labels() {
  same(difc.member("user", "a b~é@x"), "user:a%20b%7E%C3%A9@x");
  same([difc.flowsTo({ secrecy: ["user:a"] }, { secrecy: ["user:*"] }), difc.flowsTo(T, {})], [true, false]);
  same([difc.flowsTo({ integrity: ["i"] }, T), difc.flowsTo({}, { integrity: ["i"] })], [true, false]);
  same(difc.ceiling(), T);
  for (const action of [{ read: T }, { write: T }, { send: { secrecy: ["t", "u"] } }, { become: {} }, "reply"]) {
    difc.check(action);
  }
  same(fails("denied", () => difc.check({ read: U })).tags, ["u"]);
  same(fails("denied", () => difc.check({ request: "http://peer.test/" })).rule, 2);
  fails("denied", () => difc.check("print"));
  fails("invalid", () => difc.check("read"));
  fails("invalid", () => difc.raise("undeclared"));
  for (const slip of ["t", ["t"], { secret: ["t"] }, { secrecy: "t" }, undefined]) {
    fails("TypeError", () => new difc.Sealed(slip, 1));
  }
}

export function privileges() {
  const tag = difc.makeTag();
  const over = difc.privilegesOver(tag);
  same(difc.loadPrivileges("default", "js-key"), undefined);
  difc.storePrivileges("default", "js-key", over);
  difc.forget(over);
  same(difc.includes(difc.privileges(), over), false);
  fails("denied", () => difc.endorse(tag));
  same(difc.loadPrivileges("default", "js-key"), over);
  same(difc.includes(difc.privileges(), over), true);
  difc.endorse(tag);
  same(difc.label().integrity, [tag]);
  difc.demote(tag);
  same(difc.label(), T);
}

export function checkpoint() {
  difc.checkpoint();
  difc.declassify("t");
  same(fails("denied", difc.checkpoint).rule, 11);
}

export function endpoints() {
  const [[[folder]], request] = [getDirectories(), new OutgoingRequest(new Fields())];
  fails("denied", () => difc.labelDescriptor(folder, U));
  fails("denied", () => difc.labelRequest(request, U));
  difc.labelDescriptor(folder, {});
  difc.labelRequest(request, {});
}

export function cells() {
  const cell = new difc.Cell({}, 4);
  same([cell.label.secrecy, cell.size], [[], 4]);
  fails("denied", () => cell.write(1, Uint8Array.of(5, 6)));
  cell.useAs({});
  cell.write(1, Uint8Array.of(4, 5, 6).subarray(1));
  same([[...cell.read(0, 4)], cell.read(0, 1) instanceof Uint8Array], [[0, 5, 6, 0], true]);
  cell.useAs(cell.label);
  fails("invalid", () => cell.read(-1, 1));
  cell.close();
  cell.close();
  fails("invalid", () => cell.read(0, 1));
  fails("limit", () => new difc.Cell(T, 2 ** 32 - 1));
}

export function seals() {
  new difc.Sealed(T, { pay: 7 }).store("default", "sealed");
  const loaded = difc.Sealed.load("default", "sealed", T);
  same([loaded.relabel({}).label.secrecy, loaded.open()], [[], { pay: 7 }]);
  fails("denied", () => new difc.Sealed({ secrecy: ["t", "u"] }, 1).open());
}

export function mailboxes() {
  const [receiver, cell] = [difc.Receiver.make(T, { messages: 1 }), new difc.Cell(T, 1)];
  const [sender, over] = [receiver.sender(), difc.privilegesOver(difc.makeTag())];
  same([sender.label, receiver.label, receiver.receiveWithin(10)], [T, T, undefined]);
  sender.send([1], { attachments: [cell, new difc.Sealed(T, 2), sender], proves: over });
  fails("full", () => sender.send(null, { attachments: [cell], wait: false }));
  const { body, proves, attachments } = receiver.receiveWithin(60_000);
  const [sameCell, sealed, sameSender] = attachments;
  cell.write(0, Uint8Array.of(9));
  sameSender.send("again");
  same([body, proves, sameCell.read(0, 1)[0], sealed.open(), receiver.receive().body], [[1], over, 9, 2, "again"]);
}

export function children() {
  const cell = new difc.Cell(T, 1);
  same([difc.region(T, "stamp", 7, { attachments: [cell] }).open(), cell.read(0, 1)[0]], ["js", 7]);
  same(fails("failed", () => difc.region(T, "fail").open()).message.includes("on purpose"), true);
  same(fails("failed", () => difc.region(T, "toString").open()).message.includes("does not name"), true);
  fails("failed", () => difc.region(T, "grandchild").open());
  same(difc.region(T, "grandchild", null, { children: 1 }).open(), "js");
}

export const regions = {
  async stamp(byte, cell) {
    cell.write(0, Uint8Array.of(await byte));
    return "js";
  },
  fail() {
    throw new Error("on purpose");
  },
  grandchild: () => difc.region(T, "stamp", 1, { attachments: [new difc.Cell(T, 1)] }).open(),
};

export function buckets() {
  fails("denied", () => new Bucket("other").get("key"));
  const bucket = new Bucket();
  bucket.deleteMany([...bucket.keys()]);
  bucket.set("é", "1");
  const many = Array.from({ length: 1500 }, (_, n) => `n${n}`);
  bucket.setMany(many.map((key) => [key, new Uint8Array()]));
  same([[...bucket.keys()].length, bucket.get("absent"), bucket.getText("n1")], [1501, undefined, ""]);
  same([...bucket.getMany(["é", "absent", "n1"]).keys()], ["é", "n1"]);
  bucket.deleteMany(many);
  same(bucket.increment("é", 2), 3);
  bucket.modify("é", (old) => {
    const text = new TextDecoder().decode(old);
    if (text === "3") bucket.set("é", "rival");
    return `${text}!`;
  });
  bucket.close();
  same([bucket.getText("é"), bucket.has("é")], ["rival!", true]);
  bucket.delete("é");
  same([...bucket.keys()], []);
  fails("TypeError", () => bucket.set("key", 1));
}

export function databases() {
  fails("denied", () => new Database("other").all("SELECT 1"));
  const [db, huge] = [new Database(), BigInt("-9223372036854775808")];
  const values = [null, -3, huge, 0.5, "é'", Uint8Array.of(255)];
  same(db.execute("SELECT ?, ?, ?, ?, ?, ?, ?", ...values, true).rows, [[...values, 1]]);
  fails("TypeError", () => db.all("SELECT ?", undefined));
  fails("RangeError", () => db.all("SELECT ?", -huge));
  const add = (name) => db.run("INSERT INTO items (name) VALUES (?)", name);
  const { changes, lastInsertRowid } = add("first");
  same([changes, db.get("SELECT name FROM items WHERE id = ?", lastInsertRowid)], [1, { name: "first" }]);
  fails("failed", () => db.transaction(() => [add("lost"), add("first")]));
  fails("TypeError", () => db.transaction(async () => add("async")));
  db.transaction(() => {
    add("kept");
    fails("failed", () => db.transaction(() => [add("inner"), add("first")]));
  });
  same(db.all("SELECT name FROM items ORDER BY id"), [{ name: "first" }, { name: "kept" }]);
  same(db.run("DELETE FROM items").changes, 2);
}
