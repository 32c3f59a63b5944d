"""The cases that fail because a rule of docs/model.md requires it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Expected:
    rule: int
    why: str
    sign: str
    """Text in the failure, so that one with another cause is not excused."""


def ungranted(act: str, scheme: str) -> Expected:
    why = "it uses a port that it picks as it runs, which no policy can grant"
    return Expected(2, why, f"denied: case may not {act} ({scheme}://127.0.0.1:")


EXPECTED: dict[str, Expected] = {
    "rust/wasip3/sockets-echo": ungranted("listen", "tcp"),
    "rust/wasip3/sockets-tcp-bind": ungranted("listen", "tcp"),
    "rust/wasip3/sockets-tcp-connect": ungranted("open a socket", "tcp"),
    "rust/wasip3/sockets-tcp-listen": ungranted("listen", "tcp"),
    "rust/wasip3/sockets-tcp-receive": ungranted("listen", "tcp"),
    "rust/wasip3/sockets-tcp-send": ungranted("listen", "tcp"),
    "rust/wasip3/sockets-udp-connect": ungranted("listen", "udp"),
    "rust/wasip3/sockets-udp-receive": ungranted("open a socket", "udp"),
}
