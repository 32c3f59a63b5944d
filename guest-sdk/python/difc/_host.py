"""Calling the host: its errors, and its handles."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Generic, ParamSpec, Self, TypeVar

from componentize_py_types import Err
from wit_world.imports import labels

_P = ParamSpec("_P")
_T = TypeVar("_T")
_R = TypeVar("_R", bound=AbstractContextManager[object])

# True while `difc_build` imports the app, when a call to the host would end the build.
is_building = False


class Error(Exception):
    """The host did not do as it was asked."""


class Denied(Error):
    """Flow rule number ``rule`` stood in the way, because of ``tags``.

    A bucket does not say which rule, so there ``rule`` is None.
    """

    def __init__(
        self, message: str, rule: int | None = None, tags: Iterable[str] = ()
    ) -> None:
        super().__init__(message)
        self.rule = rule
        self.tags = frozenset(tags)


class Invalid(Error):
    """An argument makes no sense, such as an undeclared tag."""


class Limit(Error):
    """It is too large, or there would be too many."""


class Full(Error):
    """The mailbox has no room now."""


class NeedsHost(BaseException):
    """Ends an import that cannot run in the build. No ``except Exception`` stops it."""


class Handle(Generic[_R]):
    """Counts against ``limits.handles`` until it is closed or collected."""

    def __init__(self, handle: _R) -> None:
        self._open: _R | None = handle

    def close(self) -> None:
        handle, self._open = self._open, None
        if handle is not None:
            handle.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @classmethod
    def _of(cls, handle: _R) -> Self:
        wrapper = cls.__new__(cls)
        wrapper._open = handle
        return wrapper

    @property
    def _handle(self) -> _R:
        # The bindings would trap.
        if self._open is None:
            raise Invalid(f"the {type(self).__name__} is closed")
        return self._open


def require_host(purpose: str) -> None:
    if is_building:
        raise NeedsHost(purpose)


def call(function: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Calls a function of ``difc:host``, and raises its error as an ``Error``."""
    require_host("calls difc:host")
    try:
        return function(*args, **kwargs)
    except Err as error:
        fault = error.value
    match fault:
        case labels.Error_Denied(denial):
            raise Denied(denial.message, denial.rule, denial.tags)
        case labels.Error_Full():
            raise Full("the mailbox is full")
        case labels.Error_Invalid(why):
            raise Invalid(why)
        case labels.Error_Limit(why):
            raise Limit(why)
    raise Error(fault.value)


def u32(number: int, name: str) -> int:
    """The bindings trap on a number that does not fit."""
    if not isinstance(number, int) or not 0 <= number < 1 << 32:
        raise Invalid(f"`{name}` must be a whole number from 0 to 2^32 - 1")
    return number


def text(value: str, name: str) -> str:
    """The bindings trap on anything but a string that UTF-8 can hold."""
    if not isinstance(value, str):
        raise TypeError(f"`{name}` must be a str, not {type(value).__name__}")
    value.encode()
    return value
