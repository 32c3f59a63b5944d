"""Keeps the build's files in the component, read-only and at the same paths.

componentize-py keeps only the modules that the build imported. Apps also read templates
and static files, and import more modules as they run.
"""

from __future__ import annotations

import builtins
import errno
import io
import marshal
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import wraps
from importlib.util import cache_from_source
from typing import IO, Any, NamedTuple, Self

STANDARD_LIBRARY = "/python"
# These cannot run in a guest, or only build it.
UNUSED = {"ensurepip", "idlelib", "pydoc_data", "tkinter", "turtledemo", "venv"}
UNUSED |= {"componentize_py", "difc_build", "pip", "setuptools", "_pyrepl", "test"}
UNUSED_SUFFIXES = (".a", ".c", ".dylib", ".h", ".po", ".pyd", ".pyi", ".so")


class File(NamedTuple):
    modified_ns: int
    size: int
    compressed: bytes


_files: dict[str, File] = {}
_folders: dict[str, list[str]] = {}


def install() -> None:
    """Call it before the app's imports, which may keep a function such as ``os.stat``."""
    replacements: dict[str, Callable[..., Any]] = {
        "stat": _stat,
        "lstat": _stat,
        "access": _access,
        "listdir": _listdir,
        "scandir": _scandir,
    }
    for name, replacement in replacements.items():
        either = _either(getattr(os, name), replacement)
        # The import system uses `posix` and `_io` directly.
        for module in ("os", "posix"):
            setattr(sys.modules[module], name, either)
    either = _either(builtins.open, _open)
    for module in ("builtins", "io", "_io"):
        setattr(sys.modules[module], "open", either)
    # Tracebacks read their lines through this.
    setattr(__import__("tokenize"), "_builtin_open", either)


def embed(
    source: str, libraries: Iterable[str], bytecode: Iterable[str], cache: str
) -> None:
    """Takes the files in. ``cache`` saves compressing them again in the next build."""
    known: dict[str, tuple[int, int, bytes]] = {}
    with suppress(OSError, EOFError, ValueError), open(cache, "rb") as saved:
        known = marshal.loads(saved.read())
    paths = [*walk(source, ()), *filter(os.path.isfile, bytecode)]
    for folder in (STANDARD_LIBRARY, *libraries):
        found = walk(folder, UNUSED)
        paths += (path for path in found if not path.endswith(UNUSED_SUFFIXES))
    taken = {}
    for path in paths:
        about = os.stat(path)
        version, entry = (about.st_mtime_ns, about.st_size), known.get(path)
        if entry is None or entry[:2] != version:
            with open(path, "rb") as file:
                entry = (*version, zlib.compress(file.read(), 1))
        taken[path] = entry
    if taken != known:
        with open(cache, "wb") as file_to_save:
            file_to_save.write(marshal.dumps(taken))
    for path, entry in taken.items():
        _files[path] = File(*entry)
        _list(path)


def replace(path: str, new: tuple[int, bytes] | None) -> None:
    """Gives a file a new time and contents, or with None, deletes it."""
    for old in (path, cache_from_source(path)) if path.endswith(".py") else (path,):
        if _files.pop(old, None):
            _unlist(old)
    if new:
        modified_ns, contents = new
        _files[path] = File(modified_ns, len(contents), zlib.compress(contents, 0))
        _list(path)


def walk(folder: str, left_out: Iterable[str]) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in list(entries):
            # A hidden file, such as `.env` or `.git`, is seldom meant to be shipped.
            if entry.name.startswith(".") or entry.name in (*left_out, "__pycache__"):
                continue
            if entry.is_dir():
                yield from walk(entry.path, ())
            elif entry.is_file():
                yield entry.path


def _list(path: str) -> None:
    folder, name = os.path.split(path)
    if folder != "/":
        if folder not in _folders:
            _list(folder)
        _folders.setdefault(folder, []).append(name)


def _unlist(path: str) -> None:
    folder, name = os.path.split(path)
    _folders[folder].remove(name)
    if not _folders[folder] and os.path.dirname(folder) != "/":
        del _folders[folder]
        _unlist(folder)


def _either(
    real: Callable[..., Any], embedded: Callable[..., Any]
) -> Callable[..., Any]:
    @wraps(real)
    def function(*args: Any, **kwargs: Any) -> Any:
        given = args[0] if args else kwargs.get("file", kwargs.get("path", "."))
        is_path = isinstance(given, str | bytes | os.PathLike)
        if _files and is_path and kwargs.get("dir_fd") is None:
            given = os.fsdecode(given)
            path = os.path.abspath(given)
            if given and "/" + path.split("/")[1] in _folders:
                rest = {k: v for k, v in kwargs.items() if k not in ("file", "path")}
                return embedded(given, path, *args[1:], **rest)
        return real(*args, **kwargs)

    # As an attribute of a class, a built-in function does not become a method.
    return staticmethod(function)


def _failure(code: int, given: str) -> OSError:
    return OSError(code, os.strerror(code), given)


def _stat(given: str, path: str, **_: object) -> os.stat_result:
    if path in _folders:
        mode, size, modified_ns = stat.S_IFDIR | 0o555, 0, 0
    elif file := _files.get(path):
        mode, size, modified_ns = stat.S_IFREG | 0o444, file.size, file.modified_ns
    else:
        raise _failure(errno.ENOENT, given)
    times: dict[str, float] = {}
    for name in ("st_atime", "st_mtime", "st_ctime"):
        times |= {name: modified_ns / 1e9, f"{name}_ns": modified_ns}
    seconds = [modified_ns // 10**9] * 3
    return os.stat_result((mode, abs(hash(path)), 0, 1, 0, 0, size, *seconds), times)


def _access(given: str, path: str, mode: int, **_: object) -> bool:
    return (path in _files or path in _folders) and not mode & os.W_OK


def _listdir(given: str, path: str) -> list[str]:
    if path not in _folders:
        raise _failure(errno.ENOTDIR if path in _files else errno.ENOENT, given)
    return list(_folders[path])


def _open(
    given: str,
    path: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    *_: object,
    **__: object,
) -> IO[Any]:
    if set(mode) & set("wax+"):
        raise OSError(errno.EROFS, "the app's own files are read-only", given)
    if path not in _files:
        raise _failure(errno.EISDIR if path in _folders else errno.ENOENT, given)
    contents = _Contents(zlib.decompress(_files[path].compressed))
    contents.name = given
    if "b" in mode:
        return contents
    return io.TextIOWrapper(contents, encoding or "utf-8", errors, newline)


class _Contents(io.BytesIO):
    name = ""
    mode = "rb"


class _Entry:
    """Like ``os.DirEntry``."""

    def __init__(self, folder: str, name: str) -> None:
        self.name = name
        self.path = os.path.join(folder, name)

    def __fspath__(self) -> str:
        return self.path

    def stat(self, **_: object) -> os.stat_result:
        return os.stat(self.path)

    def is_dir(self, **_: object) -> bool:
        return os.path.isdir(self.path)

    def is_file(self, **_: object) -> bool:
        return os.path.isfile(self.path)

    def is_symlink(self) -> bool:
        return False

    def is_junction(self) -> bool:
        return False


class _Entries:
    """Like what ``os.scandir`` returns."""

    def __init__(self, entries: Iterable[_Entry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def _scandir(given: str, path: str) -> _Entries:
    return _Entries([_Entry(given, name) for name in _listdir(given, path)])
