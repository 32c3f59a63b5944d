"""Parameters, results and rows."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any

from wit_world.imports import sqlite

if TYPE_CHECKING:
    from ._connection import Cursor

# SQLite's values have types, and its columns do not. So no column has one of these.
STRING, BINARY, NUMBER, DATETIME, ROWID = "TEXT", "BLOB", "NUMERIC", "DATETIME", "ROWID"


class Row:
    """A ``row_factory`` like ``sqlite3.Row``: a column is found by place or by name."""

    def __init__(self, cursor: Cursor, values: tuple[Any, ...]) -> None:
        self._description = cursor.description or ()
        self._values = values

    def keys(self) -> list[str]:
        return [column[0] for column in self._description]

    def __getitem__(self, key: int | slice | str) -> Any:
        if not isinstance(key, str):
            return self._values[key]
        for column, value in zip(self._description, self._values):
            if column[0].lower() == key.lower():
                return value
        raise IndexError(f"there is no column `{key}`")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Row) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._description, self._values))

    def __repr__(self) -> str:
        return f"Row({dict(zip(self.keys(), self._values))})"


def to_value(given: Any) -> sqlite.Value:
    adapter = sqlite3.adapters.get((type(given), sqlite3.PrepareProtocol))
    # The adapters that sqlite3 comes with warn that they are going away.
    if adapter and getattr(adapter, "__module__", "") != "sqlite3.dbapi2":
        given = adapter(given)
    match given:
        case None:
            return sqlite.Value_Null()
        case int():
            if not -(1 << 63) <= given < 1 << 63:
                raise OverflowError("the integer does not fit in SQLite's 64 bits")
            return sqlite.Value_Integer(int(given))
        case float():
            return sqlite.Value_Real(float(given))
        case str():
            # The bindings trap on a lone surrogate, and on a subclass.
            return sqlite.Value_Text(str.encode(given).decode())
        case bytes() | bytearray() | memoryview():
            return sqlite.Value_Blob(bytes(given))
        case datetime():
            return sqlite.Value_Text(given.isoformat(" "))
        case date() | time():
            return sqlite.Value_Text(given.isoformat())
    raise sqlite3.ProgrammingError(f"a parameter cannot be a {type(given).__name__}")


def from_value(value: sqlite.Value) -> Any:
    return None if isinstance(value, sqlite.Value_Null) else value.value
