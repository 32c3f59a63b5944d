"""The suite's cases, and their specifications in one form."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

KEYS = {"operations", "proposals", "servers", "world"}
OLDER_KEYS = {"args", "env", "root", "exit_code", "stdout", "stderr"}
COMMAND, SERVICE = "wasi:cli/command", "wasi:http/service"


@dataclass(frozen=True)
class Case:
    name: str
    """Such as `rust/wasip3/cli-env`."""
    version: str
    wasm: Path
    is_service: bool
    uses_sockets: bool
    servers: list[Json]
    operations: list[Json]


def find(checkout: Path) -> list[Case]:
    programs = sorted(checkout.resolve().glob("tests/*/testsuite/*/*.wasm"))
    if not programs:
        raise ValueError(
            f"{checkout} has no built cases; check out the branch prod/testsuite-base"
        )
    return [read(wasm) for wasm in programs]


def read(wasm: Path) -> Case:
    file = wasm.with_suffix(".json")
    try:
        spec: Json = json.loads(file.read_bytes()) if file.exists() else {}
    except ValueError as cause:
        raise ValueError(f"{file} is not JSON: {cause}") from cause
    is_older = spec.keys().isdisjoint(KEYS)
    if unknown := spec.keys() - (OLDER_KEYS if is_older else KEYS):
        raise ValueError(f"{file} has keys that this script lacks: {sorted(unknown)}")
    if (world := spec.get("world", COMMAND)) not in (COMMAND, SERVICE):
        raise ValueError(f"{file} has a world that this script lacks: {world}")
    version = wasm.parent.name.removeprefix("wasm32-")
    return Case(
        name=f"{wasm.parents[2].name}/{version}/{wasm.stem}",
        version=version,
        wasm=wasm,
        is_service=world == SERVICE,
        uses_sockets="sockets" in spec.get("proposals", []),
        servers=spec.get("servers", []),
        operations=spec.get("operations") or as_operations(spec),
    )


def as_operations(spec: Json) -> list[Json]:
    """The older form describes one run, its output and its exit status."""
    reads = [
        {"type": "read", "id": stream, "payload": spec[stream]}
        for stream in ("stdout", "stderr")
        if stream in spec
    ]
    return [{**spec, "type": "run"}, *reads, {**spec, "type": "wait"}]
