// The second stage of pipeline.wit.
import { measure } from "test:pipeline/lengths";
import * as all from "./checks.js";
import * as difc from "./difc.js";

export const region = difc.regions(all.regions);

export const checks = {
  runCheck(name) {
    try {
      all[name]();
      return "ok";
    } catch (error) {
      return `${error}\n${error.stack}`;
    }
  },
};

export const words = {
  split: (text) => measure(text.split(/\s+/u)),
};

export const sdk = {
  useIt(name) {
    const lines = [difc.label().secrecy.join()];
    const [sender, receiver] = [new difc.Sender("jobs"), new difc.Receiver("jobs")];
    sender.send({ from: name });
    const message = receiver.receive();
    lines.push(`${JSON.stringify(message.body)} at ${message.label.secrecy}`);
    lines.push(receiver.tryReceive() ? "more" : "no more");
    sender.close();
    receiver.close();
    difc.createFile(`/files/${name}`, { secrecy: ["t", "u"] });
    lines.push(difc.fileLabel(`/files/${name}`).secrecy.join());
    try {
      difc.raise("u");
    } catch (error) {
      lines.push(`rule ${error.rule}: ${error.message}`);
    }
    difc.declassify("t");
    lines.push(difc.label().secrecy.length === 0 ? "public" : "secret");
    return lines.join("|");
  },
};
