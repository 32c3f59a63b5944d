"""Labelled SQL through DB-API 2.0 (PEP 249).

Like ``sqlite3``, whose exceptions and adapters it shares, except that ``connect``
takes the name of one of the domain's ``databases``. The world needs
``import spin:sqlite/sqlite@3.0.0;``.
"""

from sqlite3 import (
    Binary,
    DatabaseError,
    DataError,
    Date,
    DateFromTicks,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    Time,
    TimeFromTicks,
    TimestampFromTicks,
    Warning,
    register_adapter,
)
from sqlite3.dbapi2 import Timestamp

from ._connection import Connection, Cursor, connect
from ._values import BINARY, DATETIME, NUMBER, ROWID, STRING, Row

apilevel = "2.0"
threadsafety = 1
paramstyle = "qmark"
# The host's SQLite is this one or a later one. Libraries choose their SQL by it.
sqlite_version_info = (3, 55, 0)
sqlite_version = ".".join(map(str, sqlite_version_info))

__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Binary",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "ProgrammingError",
    "Row",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "Warning",
    "apilevel",
    "connect",
    "paramstyle",
    "register_adapter",
    "sqlite_version",
    "sqlite_version_info",
    "threadsafety",
]
