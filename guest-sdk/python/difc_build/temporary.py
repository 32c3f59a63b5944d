"""Temporary files in memory, for a domain that has no mount at /tmp.

Flask, Django and Bottle all keep a large upload in one.
"""

import io
import sys
import tempfile
from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import IO, Any


def install() -> None:
    """Call it before the app's imports, which may keep these functions."""
    for name in ("TemporaryFile", "NamedTemporaryFile"):
        setattr(sys.modules["tempfile"], name, _or_in_memory(getattr(tempfile, name)))


class _InMemory(io.BytesIO):
    # It has no path, so it cannot be opened again by this.
    name = "<temporary>"


def _or_in_memory(real: Callable[..., IO[Any]]) -> Callable[..., IO[Any]]:
    parameters = signature(real)

    @wraps(real)
    def function(*args: Any, **kwargs: Any) -> IO[Any]:
        try:
            return real(*args, **kwargs)
        except FileNotFoundError:
            given = parameters.bind(*args, **kwargs).arguments
            # These ask for a real file.
            if given.get("dir") is not None or not given.get("delete", True):
                raise
        if "b" in given.get("mode", "w+b"):
            return _InMemory()
        encoding, errors = given.get("encoding") or "utf-8", given.get("errors")
        return io.TextIOWrapper(_InMemory(), encoding, errors, given.get("newline"))

    return function
