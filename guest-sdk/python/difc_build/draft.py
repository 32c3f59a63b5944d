"""Quick builds for ``--watch``, which put the saved files into the last full build.

Most of a full build is componentize-py compiling CPython, to run the app's import. A
draft has only the app's libraries imported, and room in its memory for files that
changed. Each of its instances takes those in, and then imports the app.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import sys
import traceback
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from .files import walk

_ROOM_BYTES = 1 << 20
_MARK_BYTES = 16
_LENGTH_BYTES = 4
# The snapshot leaves out runs of zeros.
_FILLER = b"\xff"


class Draft:
    """The last full build, and what it was made from. Runs on the developer's machine."""

    def __init__(
        self, cache: Path, source: Path, application: str, inputs: Iterable[Path]
    ) -> None:
        self.component = cache / "draft.wasm"
        self._record = cache / "draft.json"
        self._source = source
        # Both are noted before the build, so that it cannot miss a change.
        self._sources = _versions(source)
        rest = json.dumps([application, *map(_versions, inputs)], sort_keys=True)
        self.mark = hashlib.sha256(rest.encode()).hexdigest()[: 2 * _MARK_BYTES]

    def discard(self) -> None:
        self._record.unlink(missing_ok=True)

    def keep(self) -> None:
        """Call it once ``component`` is built."""
        self._record.write_text(json.dumps(self._sources))

    def write(self, out: Path) -> bool:
        """Returns False if the changes need a full build."""
        try:
            built = json.loads(self._record.read_text())
            component = bytearray(self.component.read_bytes())
            changed = {
                name: (self._source / name).read_bytes()
                for name, version in self._sources.items()
                if built.get(name) != version
            }
        except (OSError, ValueError):
            return False
        changes: dict[str, tuple[int, str] | None]
        changes = dict.fromkeys(built.keys() - self._sources.keys())
        for name, contents in changed.items():
            changes[name] = self._sources[name][0], base64.b64encode(contents).decode()
        packed = zlib.compress(json.dumps(changes).encode())
        packed = len(packed).to_bytes(_LENGTH_BYTES) + packed
        # A build from other packages, or for another world, has another mark.
        start = component.find(room(self.mark))
        if start < 0 or len(packed) > _ROOM_BYTES:
            return False
        component[start : start + len(packed)] = packed
        out.write_bytes(component)
        for name, contents in changed.items():
            if name.endswith(".py"):
                _warn_of_syntax(os.path.relpath(self._source / name), contents)
        return True


def room(mark: str) -> bytearray:
    """What the component holds until ``Draft.write`` puts the changes there."""
    empty = bytearray(_FILLER) * _ROOM_BYTES
    empty[:_MARK_BYTES] = bytes.fromhex(mark)
    return empty


def changes(filled: bytearray) -> Iterator[tuple[str, tuple[int, bytes] | None]]:
    """Each file's name, with its time and contents unless it is deleted."""
    end = _LENGTH_BYTES + int.from_bytes(filled[:_LENGTH_BYTES])
    for name, file in json.loads(zlib.decompress(filled[_LENGTH_BYTES:end])).items():
        yield name, file and (file[0], base64.b64decode(file[1]))


def _versions(folder: Path) -> dict[str, list[int]]:
    found = {Path(path): os.stat(path) for path in walk(str(folder), ())}
    return {
        path.relative_to(folder).as_posix(): [about.st_mtime_ns, about.st_size]
        for path, about in found.items()
    }


def _warn_of_syntax(name: str, contents: bytes) -> None:
    """Only a warning, since the guest's Python may be newer than this one."""
    try:
        compile(contents, name, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        sys.stderr.writelines(traceback.format_exception_only(error))
