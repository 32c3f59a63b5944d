"""Like ``wasi:keyvalue``, except that the host keeps each label's entries apart.

The world needs ``include wasi:keyvalue/imports@0.2.0-draft2;``.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world.imports import atomics, batch

from ._host import Denied, Error, Handle, Invalid, require_host, text

if TYPE_CHECKING:
    from wit_world.imports import store
else:
    # The module has a longer name in a world that also has wasi:config's `store`.
    store = vars(atomics).get("store") or atomics.wasi_keyvalue_store

__all__ = ["Bucket"]

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Bucket(Handle[store.Bucket], MutableMapping[str, bytes]):
    """A mapping from text to bytes. A write is on disk when it returns."""

    def __init__(self, name: str = "default") -> None:
        """Opens a bucket that the domain's ``buckets`` names."""
        require_host("opens a bucket")
        self.name = name
        super().__init__(self._call(store.open, text(name, "name")))

    def __getitem__(self, key: str) -> bytes:
        value = self._call(self._handle.get, text(key, "key"))
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: bytes) -> None:
        self._call(self._handle.set, text(key, "key"), _bytes(value))

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._call(self._handle.delete, key)

    def __contains__(self, key: object) -> bool:
        if not isinstance(key, str):
            return False
        return self._call(self._handle.exists, text(key, "key"))

    def __iter__(self) -> Iterator[str]:
        cursor = None
        while True:
            page = self._call(self._handle.list_keys, cursor)
            yield from page.keys
            if (cursor := page.cursor) is None:
                return

    def __len__(self) -> int:
        """Lists every key."""
        return sum(1 for _ in self)

    def get_many(self, keys: Iterable[str]) -> dict[str, bytes]:
        """The entries that exist, as they were at one moment."""
        found = self._call(batch.get_many, self._handle, _keys(keys))
        return {key: value for key, value in found if value is not None}

    def set_many(self, entries: Mapping[str, bytes]) -> None:
        """Writes all of them, or none."""
        pairs = list(zip(_keys(entries), map(_bytes, entries.values())))
        self._call(batch.set_many, self._handle, pairs)

    def delete_many(self, keys: Iterable[str]) -> None:
        """Deletes all of those that exist, or none."""
        self._call(batch.delete_many, self._handle, _keys(keys))

    def increment(self, key: str, by: int = 1) -> int:
        """Adds to a counter, which is decimal text and starts at 0. Returns the sum."""
        if not isinstance(by, int) or not -(1 << 63) <= by < 1 << 63:
            raise Invalid("`by` must be a whole number that fits in 64 bits")
        return self._call(atomics.increment, self._handle, text(key, "key"), by)

    def modify(self, key: str, change: Callable[[bytes | None], bytes]) -> bytes:
        """Replaces a value with ``change(value)``, again if another writer came first."""
        attempt = self._call(atomics.Cas.new, self._handle, text(key, "key"))
        while True:
            value = _bytes(change(self._call(attempt.current)))
            try:
                atomics.swap(attempt, value)
                return value
            except Err as error:
                fault = error.value
            if not isinstance(fault, atomics.CasError_CasFailed):
                raise self._error(fault.value)
            attempt = fault.value

    def _call(
        self, function: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> _T:
        try:
            return function(*args, **kwargs)
        except Err as error:
            fault = error.value
        raise self._error(fault)

    def _error(self, fault: store.Error) -> Error:
        match fault:
            case store.Error_AccessDenied():
                why = "the host's terminal says why"
                return Denied(f"access to the bucket `{self.name}` is denied; {why}")
            case store.Error_NoSuchStore():
                return Invalid(f"there is no bucket `{self.name}`")
        return Error(fault.value)


def _keys(keys: Iterable[str]) -> list[str]:
    if isinstance(keys, str):
        raise TypeError(f"expected several keys, such as [{keys!r}]")
    return [text(key, "key") for key in keys]


def _bytes(value: bytes) -> bytes:
    return memoryview(value).tobytes()
