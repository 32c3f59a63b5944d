"""Builds a WSGI application into a component."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from .draft import Draft

SDK = Path(__file__).resolve().parent.parent
# componentize-py shows the guest the folders of its path as /0, /1 and so on.
GUEST_FOLDER = re.compile(r'(?<=File ")/(\d+)(?=/)')


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m difc_build", description=__doc__)
    parser.add_argument(
        "application",
        help="MODULE:NAME, such as app:app, or MODULE:FACTORY() with the parentheses",
    )
    parser.add_argument(
        "--source",
        type=Path,
        default=Path("src"),
        help="the app's folder, all of which goes into the component (default: src)",
    )
    parser.add_argument(
        "--wit",
        type=Path,
        help="the world's folder (default: wit if it exists, or else the SDK's own)",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("app.wasm"), help="(default: app.wasm)"
    )
    arguments = parser.parse_args()

    source, cache = arguments.source.resolve(), Path("build/python").resolve()
    if not re.fullmatch(r"[\w.]+:\w+(\(\))?", arguments.application):
        parser.error(f"`{arguments.application}` is not like app:app or app:create()")
    if not source.is_dir():
        parser.error(f"{arguments.source} is not a folder; --source names the app's")
    if cache.is_relative_to(source):
        parser.error(
            "the app needs a folder of its own, such as src: every user's instance can "
            "read all of it, and this one may also hold the host's data"
        )
    if sys.prefix == sys.base_prefix:
        parser.error(
            "run this in a virtual environment, whose packages go into the component"
        )
    tools = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ.get('PATH', '')}"
    componentize = shutil.which("componentize-py", path=tools)
    if componentize is None:
        parser.error("componentize-py is missing; install it in this environment")

    wit = arguments.wit or Path("wit")
    if not (arguments.wit or wit.exists()):
        wit = SDK / "difc_build/wit"
    if not wit.is_dir():
        parser.error(
            f"there is no folder {arguments.wit or 'wit'}; `difc-host new` writes one"
        )
    packages = Path(sysconfig.get_path("purelib")).resolve()
    folders = list(dict.fromkeys([cache, source, SDK, packages]))
    cache.mkdir(parents=True, exist_ok=True)
    command = [componentize, "--quiet", "-d", str(wit), "componentize"]
    command += ["difc_build.entry", *(f"--python-path={each}" for each in folders)]
    if not os.environ.get("DIFC_HOST_WATCH"):
        build(command, folders, arguments.application, arguments.out, None)
        return
    draft = Draft(cache, source, arguments.application, [wit, *folders[2:]])
    if not draft.write(arguments.out):
        draft.discard()
        build(command, folders, arguments.application, draft.component, draft.mark)
        draft.keep()
        if not draft.write(arguments.out):
            build(command, folders, arguments.application, arguments.out, None)


def build(
    command: list[str],
    folders: list[Path],
    application: str,
    out: Path,
    mark: str | None,
) -> None:
    """Runs componentize-py, and exits if that fails. A ``mark`` makes a draft."""
    plan = {"application": application, "folders": len(folders), "draft": mark}
    (folders[0] / "plan.json").write_text(json.dumps(plan))
    note = folders[0] / "note.txt"
    note.unlink(missing_ok=True)
    built = subprocess.run(
        [*command, "-o", out],
        env=os.environ | {"VIRTUAL_ENV": sys.prefix, "RUST_BACKTRACE": "0"},
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    # The note has the app's own traceback, without componentize-py's around it.
    said = note.read_text("utf-8") if note.exists() else built.stderr

    def on_this_machine(found: re.Match[str]) -> str:
        index = int(found[1])
        return os.path.relpath(folders[index]) if index < len(folders) else found[0]

    sys.stderr.write(GUEST_FOLDER.sub(on_this_machine, said))
    if built.returncode != 0:
        sys.exit(built.returncode)


if __name__ == "__main__":
    main()
