"""The command line, and the policy, under which the host runs a case."""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from cases import Case, Json
from peers import start_datagram_sinks, start_server


def command_line(case: Case, run: Json, folder: Path, stack: ExitStack) -> list[str]:
    """Starts the case's peers, and fills `folder`, in which the command must run."""
    host, arguments = os.path.abspath(os.environ["DIFC_BINARY"]), run.get("args", [])
    variables: dict[str, str] = dict(run.get("env", {}))
    urls = start_datagram_sinks(stack) if case.uses_sockets else []
    for server in case.servers:
        address = start_server(server, stack)
        variables[f"HTTP_SERVER_{server['name'].upper()}"] = address
        urls.append(f"http://{address}")
    if has_root := bool(run.get("root")):
        # A copy, so that the checkout stays as it is.
        shutil.copytree(case.wasm.parent / run["root"], folder / "root", symlinks=True)

    # Only a policy grants a network.
    if not (case.is_service or case.uses_sockets or urls):
        options = [f"--env={name}={value}" for name, value in variables.items()]
        options += ["--mount=root::/"] if has_root else []
        return [host, "run", str(case.wasm), *options, "--", *arguments]
    text = policy(case, variables, urls, has_root)
    (folder / "policy.toml").write_text(text, encoding="utf-8")
    if case.is_service:
        return [host, "serve", "policy.toml", "--addr", "127.0.0.1:0"]
    return [host, "run", "policy.toml", "case", "--", *arguments]


def policy(
    case: Case, variables: dict[str, str], urls: list[str], has_root: bool
) -> str:
    lines = ["version = 1", "[domain.case]", f"component = {toml(str(case.wasm))}"]
    lines += [f"env.{toml(name)} = {toml(value)}" for name, value in variables.items()]
    lines += ["mounts = ['root']"] if has_root else []
    if urls:
        lines += ["networks = ['peers']", "[network.peers]", f"urls = {toml(urls)}"]
    if has_root:
        lines += ["[mount.root]", "host = 'root'", "guest = '/'", "writable = true"]
    if case.is_service:
        lines += ["[[route]]", "path = '/...'", "domain = 'case'"]
    return "\n".join([*lines, ""])


def toml(value: str | list[str]) -> str:
    """JSON's strings and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
