"""Connections, their transactions, and cursors."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Literal, Self, TypeAlias

from componentize_py_types import Err
from wit_world.imports import sqlite

from .._host import require_host, text
from . import _statements
from ._statements import Parameters
from ._values import Row, from_value, to_value

Column: TypeAlias = tuple[str, None, None, None, None, None, None]
Isolation: TypeAlias = Literal["", "DEFERRED", "IMMEDIATE", "EXCLUSIVE"] | None
RowFactory: TypeAlias = Callable[[Any, tuple[Any, ...]], Any] | None

_INSERTS = {"INSERT", "REPLACE"}
_WRITES = _INSERTS | {"UPDATE", "DELETE"}


def connect(
    database: str = "default", *, isolation_level: Isolation = ""
) -> Connection:
    """Opens a database that the domain's ``databases`` names."""
    return Connection(database, isolation_level=isolation_level)


class Connection:
    """A write begins a transaction, unless ``isolation_level`` is None.

    What is not committed is rolled back by ``close``, and when the request ends.
    """

    def __init__(self, database: str, *, isolation_level: Isolation = "") -> None:
        require_host("opens a database")
        self.isolation_level = isolation_level
        self.row_factory: RowFactory = None
        self._name = text(database, "database")
        self._open: sqlite.Connection | None = None
        # Empty outside a transaction. None stands for a `BEGIN`.
        self._savepoints: list[str | None] = []
        try:
            self._open = sqlite.Connection.open(database)
        except Err as error:
            raise self._error(error.value) from None

    @property
    def in_transaction(self) -> bool:
        return bool(self._savepoints)

    def cursor(self) -> Cursor:
        return Cursor(self)

    def execute(self, sql: str, parameters: Parameters = ()) -> Cursor:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Parameters]) -> Cursor:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, script: str) -> Cursor:
        return self.cursor().executescript(script)

    def commit(self) -> None:
        if self._handle and self.in_transaction:
            self._run("COMMIT")

    def rollback(self) -> None:
        if self._handle and self.in_transaction:
            try:
                self._run("ROLLBACK")
            except sqlite3.OperationalError as error:
                if "no transaction is active" not in str(error):
                    raise

    def close(self) -> None:
        if self._open is not None:
            try:
                self.rollback()
            finally:
                self._open.__exit__(None, None, None)
                self._open = None

    def create_function(self, name: str, *_: object, **__: object) -> None:
        """Statements run in the host, which cannot call Python.

        SQLAlchemy registers two functions on every connection. The host has its own
        ``floor``, and a statement that uses ``regexp`` fails with "no such function".
        """
        if name not in ("floor", "regexp"):
            raise sqlite3.NotSupportedError("labelled SQL cannot call Python functions")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Commits, or rolls back after an exception. Does not close."""
        try:
            if failure is None:
                self.commit()
        finally:
            self.rollback()

    @property
    def _handle(self) -> sqlite.Connection:
        if self._open is None:
            raise sqlite3.ProgrammingError("Cannot operate on a closed database.")
        return self._open

    def _run(self, sql: str, parameters: Parameters = ()) -> sqlite.QueryResult:
        # SQLAlchemy asks this of each database, and the host refuses most pragmas.
        if sql in ("PRAGMA read_uncommitted", "PRAGMA read_uncommitted = 0"):
            sql = "SELECT 0 AS read_uncommitted"
        statement = _statements.read(text(sql, "sql"))
        values = list(map(to_value, statement.arrange(parameters)))
        try:
            result = self._handle.execute(sql, values)
        except Err as error:
            failure = self._error(error.value)
            if self.in_transaction and self._has_ended_unasked():
                self._savepoints.clear()
            raise failure from None
        self._follow(statement)
        return result

    def _has_ended_unasked(self) -> bool:
        """A conflict clause, a trigger or a failed commit can end a transaction."""
        try:
            self._handle.execute("BEGIN", [])
            self._handle.execute("ROLLBACK", [])
        except Err:
            return False
        return True

    def _follow(self, statement: _statements.Statement) -> None:
        """The host does not say whether a transaction is open."""
        stack, name = self._savepoints, statement.savepoint
        match statement.verb:
            case "BEGIN":
                stack[:] = [None]
            case "COMMIT" | "END" | "ROLLBACK":
                stack.clear()
            case "SAVEPOINT":
                stack.append(name)
            case "RELEASE" | "ROLLBACK TO" if name in stack:
                while stack[-1] != name:
                    stack.pop()
                if statement.verb == "RELEASE":
                    stack.pop()

    def _error(self, fault: sqlite.Error) -> sqlite3.Error:
        match fault:
            case sqlite.Error_Io(why) if "constraint failed" in why:
                return sqlite3.IntegrityError(why)
            case sqlite.Error_Io(why) if why.startswith("Wrong number of parameters"):
                return sqlite3.ProgrammingError(why)
            case sqlite.Error_Io(why):
                pass
            case sqlite.Error_AccessDenied():
                why = f"access to the database `{self._name}` is denied"
                why += "; the host's terminal says why"
            case sqlite.Error_DatabaseFull():
                why = (
                    "the statement needs more than `limits.storage` or `limits.memory`"
                )
            case _:
                why = f"there is no database `{self._name}`"
        return sqlite3.OperationalError(why)


class Cursor:
    """Holds the whole result of its last statement."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.row_factory = connection.row_factory
        self.arraysize = 1
        self.description: tuple[Column, ...] | None = None
        self.rowcount = -1
        self.lastrowid: int | None = None
        self._rows: Iterator[sqlite.RowResult] | None = iter(())

    def execute(self, sql: str, parameters: Parameters = ()) -> Self:
        """Takes a sequence for ``?``, or a mapping for ``:name``."""
        connection, verb = self.connection, _statements.read(sql).verb
        self._reset()
        begins = verb in _WRITES and not connection.in_transaction
        if begins and connection.isolation_level is not None:
            connection._run(f"BEGIN {connection.isolation_level}")
        result = connection._run(sql, parameters)
        self._rows = iter(result.rows)
        self.description = tuple(map(_column, result.columns)) or None
        if verb in _WRITES:
            self.rowcount = connection._handle.changes()
        if verb in _INSERTS:
            self.lastrowid = connection._handle.last_insert_rowid()
        return self

    def executemany(self, sql: str, parameters: Iterable[Parameters]) -> Self:
        if _statements.read(sql).verb not in _WRITES:
            raise sqlite3.ProgrammingError(
                "executemany runs only statements that write"
            )
        changed = sum(self.execute(sql, each).rowcount for each in parameters)
        self._reset()
        self.rowcount = changed
        return self

    def executescript(self, script: str) -> Self:
        """Commits, and then runs each statement. Only migrations change the schema."""
        self._reset()
        self.connection.commit()
        for statement in _statements.split(script):
            self.connection._run(statement)
        return self

    def fetchone(self) -> Any:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        return list(islice(self, self.arraysize if size is None else size))

    def fetchall(self) -> list[Any]:
        return list(self)

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing, as PEP 249 allows."""

    def setoutputsize(self, size: object, column: object = None) -> None:
        """Does nothing, as PEP 249 allows."""

    def close(self) -> None:
        self._rows = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        values = tuple(map(from_value, next(self._remaining()).values))
        # sqlite3's Row takes no cursor but its own.
        factory = Row if self.row_factory is sqlite3.Row else self.row_factory
        return values if factory is None else factory(self, values)

    def _remaining(self) -> Iterator[sqlite.RowResult]:
        if self._rows is None:
            raise sqlite3.ProgrammingError("Cannot operate on a closed cursor.")
        return self._rows

    def _reset(self) -> None:
        self._remaining()
        self._rows, self.description, self.rowcount = iter(()), None, -1


def _column(name: str) -> Column:
    return (name, None, None, None, None, None, None)
