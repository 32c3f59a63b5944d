"""Imports the app: once in the build if that gives the same result, or else when it runs.

componentize-py saves the interpreter after the build's imports, so instances start with
them done. But the build has no host, no mounts, and none of the domain's ``env``.
"""

from __future__ import annotations

import ast
import importlib
import os
import py_compile
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from difc import _host

from . import draft, files, warm_up

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment


class Application:
    """A WSGI application that stands for the app's own."""

    def __init__(self, target: str, source: str) -> None:
        self._module, _, self._name = target.partition(":")
        self._source = source
        self._loaded: WSGIApplication | None = None
        self._has_started = False
        self._modules_before = set(sys.modules)
        self._variables_read: set[str] = set()
        self._variables_set: dict[str, str] = {}
        self._compiled: list[str] = []
        self._room: bytearray | None = None

    def __call__(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        return self._start()(environ, start_response)

    def import_in_build(self) -> str | None:
        """Returns what the import does that has to wait for an instance, if anything."""
        warm_up.import_often_used()
        for file in self._sources():
            self._compile(file)
        why = None
        try:
            with self._without_host():
                self._loaded = self._import()
        except _host.NeedsHost as need:
            why = str(need)
        except OSError as error:
            why = f"uses a file or a socket that the build lacks ({error})"
        if why:
            self._import_libraries()
            self._forget(self._own_modules())
        else:
            for step in warm_up.steps(self._loaded):
                # If it fails, it fails again when the app needs it.
                with suppress(Exception, _host.NeedsHost), self._without_host():
                    step()
        return why

    def become_draft(self, mark: str) -> None:
        """Undoes the import. Libraries go too, since they may remember the app."""
        self._compiled, self._loaded = self.bytecode(), None
        self._forget(self._added())
        self._variables_set.clear()
        self._import_libraries()
        self._room = draft.room(mark)

    def bytecode(self) -> list[str]:
        """The compiled files that make importing the app again faster."""
        cached = (vars(sys.modules[name]).get("__cached__") for name in self._added())
        return sorted({*self._compiled, *filter(None, cached)})

    def export(self, name: str) -> type:
        """A class that stands for the one of this name in the app's module."""
        if self._loaded is not None and not hasattr(sys.modules[self._module], name):
            raise AttributeError(f"the world exports {name}, which the app lacks")

        def method(_: object, method_name: str) -> Any:
            self._start()
            return getattr(getattr(sys.modules[self._module], name)(), method_name)

        return type(name, (), {"__getattr__": method})

    def _start(self) -> WSGIApplication:
        if not self._has_started:
            self._has_started = True
            if self._room is not None:
                for name, file in draft.changes(self._room):
                    files.replace(f"{self._source}/{name}", file)
                importlib.invalidate_caches()
            if self._variables_read.isdisjoint(os.environ):
                # componentize-py empties the environment after the build's imports.
                os.environ.update(self._variables_set | dict(os.environ))
            else:
                self._loaded = None
                self._forget(self._added())
        if self._loaded is None:
            self._loaded = self._import()
        return self._loaded

    def _import(self) -> WSGIApplication:
        module = importlib.import_module(self._module)
        found = getattr(module, self._name.removesuffix("()"))
        loaded: WSGIApplication = found() if self._name.endswith("()") else found
        if not callable(loaded):
            raise TypeError(f"{self._module}:{self._name} is not a WSGI application")
        return loaded

    def _sources(self) -> Iterator[Path]:
        for file in Path(self._source).rglob("*.py"):
            if not any(part.startswith(".") for part in file.parts):
                yield file

    def _compile(self, file: Path) -> None:
        try:
            self._compiled.append(str(py_compile.compile(str(file), doraise=True)))
        except py_compile.PyCompileError as error:
            raise error.exc_value from None

    def _import_libraries(self) -> None:
        """Those that the app's sources name, as far as they can be without the app."""
        names: set[str] = set()
        for file in self._sources():
            for node in ast.parse(file.read_bytes()).body:
                if isinstance(node, ast.Import):
                    names.update(alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.level == 0:
                    names.add(str(node.module))
        for name in sorted(names):
            own = Path(self._source, name.partition(".")[0])
            if not (own.is_dir() or own.with_suffix(".py").exists()):
                with suppress(Exception, _host.NeedsHost), self._without_host():
                    importlib.import_module(name)

    def _added(self) -> Iterator[str]:
        """The modules of the app and its packages."""
        for name in set(sys.modules) - self._modules_before:
            package = name.partition(".")[0]
            is_ours = package in ("difc", "wit_world")
            is_standard = package in sys.stdlib_module_names
            if isinstance(sys.modules[name], ModuleType) and not (
                is_ours or is_standard
            ):
                yield name

    def _own_modules(self) -> Iterator[str]:
        for name in self._added():
            module = vars(sys.modules[name])
            places = [module.get("__file__") or "", *module.get("__path__", ())]
            if any(place.startswith(f"{self._source}/") for place in places):
                yield name

    def _forget(self, modules: Iterable[str]) -> None:
        for name in list(modules):
            del sys.modules[name]

    @contextmanager
    def _without_host(self) -> Iterator[None]:
        """Stops an import that asks for the host, or whose own code reads a variable.

        Libraries look for many variables that are seldom set, so their names are only
        noted. An instance that has one of them imports everything again.
        """
        plain, source, read = type(os.environ), self._source, self._variables_read
        before = dict(os.environ)

        class Watched(plain):  # type: ignore[misc,valid-type]
            def __getitem__(self, name: str) -> Any:
                is_set = self.encodekey(name) in self._data
                if not is_set and caller(sys._getframe(1)).startswith(f"{source}/"):
                    raise _host.NeedsHost(f"reads the variable {name}")
                read.add(name)
                return super().__getitem__(name)

            def __iter__(self) -> Iterator[str]:
                raise _host.NeedsHost("reads the environment")

            def setdefault(self, name: str, value: str) -> Any:
                if self.encodekey(name) not in self._data:
                    self[name] = value
                return self[name]

        os.environ.__class__, _host.is_building = Watched, True
        try:
            yield
        finally:
            os.environ.__class__, _host.is_building = plain, False
            self._variables_set.update(os.environ.items() - before.items())


def caller(frame: FrameType) -> str:
    """The file of the code that used ``os.environ``, through whichever of its helpers."""
    helpers = ("os", "collections.abc", "_collections_abc")
    while frame.f_back and frame.f_globals.get("__name__") in helpers:
        frame = frame.f_back
    return frame.f_code.co_filename
