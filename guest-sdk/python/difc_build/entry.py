"""The module that componentize-py imports, and takes the component's exports from."""

import gc
import json
import os
import sys
import traceback
from pathlib import Path

# The folders that `__main__` passes. The rest hold the SDK and the app's packages.
CACHE, SOURCE = "/0", "/1"

# Bytecode stays in the cache, so later builds need not compile the libraries again.
sys.pycache_prefix = f"{CACHE}/bytecode"

from difc import wsgi  # noqa: E402

from . import files, temporary  # noqa: E402
from .application import Application  # noqa: E402


def build() -> Application:
    plan = json.loads(Path(CACHE, "plan.json").read_text())
    note = Path(CACHE, "note.txt")
    folders = [f"/{index}" for index in range(1, plan["folders"])]
    # componentize-py adds folders of its own choice, which no instance would have.
    sys.path[:] = ["/python", "/world", *folders, "/bundled"]
    os.chdir(SOURCE)
    files.install()
    temporary.install()
    application = Application(plan["application"], SOURCE)
    try:
        why = application.import_in_build()
    except Exception as error:
        note.write_text(describe(error), "utf-8")
        raise
    if plan["draft"]:
        application.become_draft(plan["draft"])
        note.write_text(
            "note: this is a draft for --watch, which imports the app in each instance; "
            "to deploy, build without --watch\n"
        )
    elif why:
        late = "so each instance imports it again, which is slower"
        note.write_text(f"note: importing the app {why}, {late}\n")
    files.embed(SOURCE, folders[1:], application.bytecode(), f"{CACHE}/files")
    sys.dont_write_bytecode = True
    # Or each instance's collector would walk, and so copy, what the imports made.
    gc.collect()
    gc.freeze()
    return application


def describe(error: Exception) -> str:
    report = traceback.TracebackException.from_exception(error)
    frames = list(report.stack)
    while frames and not frames[0].filename.startswith(f"{SOURCE}/"):
        del frames[0]
    report.stack[:] = frames
    return "".join(report.format())


application = build()
IncomingHandler = wsgi.handler(application)


def __getattr__(name: str) -> object:
    """The world's other exports, such as ``Region``, are the app's."""
    if name.startswith("__"):
        raise AttributeError(name)
    return application.export(name)
