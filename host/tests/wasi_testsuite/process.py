"""A running host, whose output can be waited for."""

import io
import os
import re
import subprocess
import threading
from pathlib import Path
from typing import IO

# Only a case that fails waits this long.
PATIENCE_SECONDS = 120


class Failure(Exception):
    """The case did not do what its specification says."""


class Output:
    def __init__(self, stream: IO[bytes] | None) -> None:
        self.all = b""
        self._taken, self._has_ended = 0, False
        self._changed = threading.Condition()
        self.reader = threading.Thread(
            target=self._collect, args=(stream,), daemon=True
        )
        self.reader.start()

    def take(self, pattern: bytes, what: str) -> str:
        """Waits until the unread output starts with `pattern`, and returns its first group."""

        def find() -> re.Match[bytes] | None:
            return re.compile(pattern, re.DOTALL).match(self.all, self._taken)

        with self._changed:
            self._changed.wait_for(lambda: find() or self._has_ended, PATIENCE_SECONDS)
            if not (found := find()):
                raise Failure(f"it did not print {what}")
            self._taken = found.end()
            return found[1].decode(errors="replace")

    def _collect(self, stream: io.BufferedReader) -> None:
        while not self._has_ended:
            chunk = stream.read1()
            with self._changed:
                self.all, self._has_ended = self.all + chunk, not chunk
                self._changed.notify_all()


class Process:
    def __init__(self, command: list[str], folder: Path) -> None:
        pipe = subprocess.PIPE
        # The peers are on loopback, so no proxy may come between.
        variables = os.environ | {"NO_PROXY": "*", "no_proxy": "*"}
        self.child = subprocess.Popen(
            command, cwd=folder, env=variables, stdin=pipe, stdout=pipe, stderr=pipe
        )
        self.outputs = {
            "stdout": Output(self.child.stdout),
            "stderr": Output(self.child.stderr),
        }

    def write(self, text: str) -> None:
        assert self.child.stdin is not None
        os.write(self.child.stdin.fileno(), text.encode())

    def wait(self) -> int:
        """Ends its input first."""
        assert self.child.stdin is not None
        self.child.stdin.close()
        return self.child.wait(PATIENCE_SECONDS)

    def end(self) -> str:
        """Returns all that it printed."""
        # A server that is asked to stop first writes what it has to say.
        self.child.terminate()
        try:
            self.child.wait(5)
        except subprocess.TimeoutExpired:
            self.child.kill()
        with self.child:
            for output in self.outputs.values():
                output.reader.join()
        printed = b"".join(output.all for output in self.outputs.values())
        return printed.decode(errors="replace")
