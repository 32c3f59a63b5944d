"""The first stage of pipeline.wit."""

import json
import traceback

import checks
import difc
import wit_world
from wit_world import exports
from wit_world.imports import words

Region = difc.regions(checks.stamp, checks.fail, checks.grandchild)


class Checks(exports.Checks):
    def run_check(self, name: str) -> str:
        try:
            getattr(checks, name)()
        except Exception as error:
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__)]
            return f"{error!r} at lines {lines}"
        return "ok"


class WitWorld(wit_world.WitWorld):
    def summarise(self, text):
        return " ".join(f"{each.word}={each.bytes}" for each in words.split(text))


class Sdk(exports.Sdk):
    def use_it(self, name):
        lines = [",".join(difc.label().secrecy)]
        with difc.Sender("jobs") as sender, difc.Receiver("jobs") as receiver:
            sender.send({"from": name})
            message = receiver.receive()
            body = json.dumps(message.body, separators=(",", ":"))
            lines.append(f"{body} at {','.join(message.label.secrecy)}")
            lines.append("more" if receiver.try_receive() else "no more")
        difc.create_file(f"/files/{name}", difc.Label("t", "u"))
        lines.append(",".join(sorted(difc.file_label(f"/files/{name}").secrecy)))
        try:
            difc.raise_to("u")
        except difc.Denied as denied:
            lines.append(f"rule {denied.rule}: {denied}")
        difc.declassify("t")
        lines.append("public" if difc.label() == difc.Label() else "secret")
        return "|".join(lines)
