"""Takes the place of the SDK's ``difc.sql``, with plain SQLite."""

import sqlite3
from sqlite3 import Connection, Row

__all__ = ["Connection", "Row", "connect"]


def connect(database: str) -> Connection:
    return sqlite3.connect(f"{database}.db")
