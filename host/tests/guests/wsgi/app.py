"""A WSGI application with no framework, and nothing of difc-host's."""

import importlib
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment
from wsgiref.validate import validator

GREETING = os.environ.get("GREETING", "the build's")
HERE = Path(__file__).parent
TEXT = [("Content-Type", "text/plain; charset=utf-8")]


def routes(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    match environ["PATH_INFO"].split("/")[1]:
        case "echo":
            body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH", 0)))
            start("200 OK", [*TEXT, ("Content-Length", str(len(body)))])
            with tempfile.SpooledTemporaryFile(max_size=1) as upload:
                upload.write(body)
                upload.seek(0)
                return [upload.read()]
        case "length":
            start("200 OK", [*TEXT, ("Content-Length", "2")])
            return [b"ok"]
        case "empty":
            start("204 No Content", [])
            return []
        case "write":
            headers = [("X-Twice", "1"), ("X-Twice", "2"), ("Connection", "close")]
            start("201 Created", [*TEXT, *headers])(b"written, ")
            return [b"", b"returned"]
        case "replace":
            start("200 OK", TEXT)
            try:
                raise KeyError
            except KeyError:
                start("503 Busy", TEXT, sys.exc_info())
            return [b"replaced"]
        case "early":
            start("200 OK", TEXT)
            return breaks(b"")
        case "late":
            start("200 OK", TEXT)
            return breaks(b"half")
        case "files":
            start("200 OK", TEXT)
            return [json.dumps(own_files(), ensure_ascii=False).encode()]
    start("200 OK", TEXT)
    texts = {key: value for key, value in environ.items() if isinstance(value, str)}
    return [json.dumps(texts | {"GREETING": GREETING}).encode()]


def breaks(first: bytes) -> Iterator[bytes]:
    yield first
    raise RuntimeError("on purpose")


def own_files() -> list[object]:
    refusal = None
    try:
        (HERE / "data/text.txt").write_text("changed")
    except OSError as error:
        refusal = error.strerror
    return [
        (HERE / "data/text.txt").read_text(),
        os.path.getsize("data/text.txt"),
        [str(file.relative_to(HERE)) for file in HERE.rglob("*.txt")],
        (HERE / ".env").exists(),
        refusal,
        importlib.import_module("later").NAME,
        str(importlib.import_module("fractions").Fraction(2, 4)),
        "é".encode("cp437").hex(),
        files("flask").joinpath("py.typed").is_file(),
    ]


app = validator(routes)
