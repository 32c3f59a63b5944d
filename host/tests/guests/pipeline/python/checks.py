"""Checks of the SDK, which languages.rs runs at the label `t`, with `declassify` for it."""

import sqlite3
from collections.abc import Callable
from datetime import date
from typing import Any

import difc
from difc import Label, Privileges, sql
from difc.buckets import Bucket
from wit_world.imports import preopens
from wit_world.imports import wasi_http_types as http

T = Label("t")
SCHEMA = "CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT UNIQUE, value)"


def fails(kind: type[Exception], function: Callable[..., object], *args: Any) -> Any:
    try:
        function(*args)
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def labels() -> None:
    assert difc.member("user", "a b~é@x") == "user:a%20b%7E%C3%A9@x"
    assert Label("user:a").flows_to(Label("user:*")) and not T.flows_to(Label())
    assert Label(integrity=["i"]).flows_to(T)
    assert not T.flows_to(Label("t", integrity=["i"]))
    assert difc.ceiling() == T
    difc.check("read", T)
    difc.check("write", T)
    difc.check("send", Label("t", "u"))
    difc.check("become", Label())
    difc.check("reply")
    assert fails(difc.Denied, difc.check, "read", Label("u")).tags == {"u"}
    assert fails(difc.Denied, difc.check, "request", "http://peer.test/").rule == 2
    fails(difc.Denied, difc.check, "print")
    fails(difc.Error, difc.check, "call", "nobody")
    fails(difc.Invalid, difc.check, "read", "t")
    fails(difc.Invalid, difc.raise_to, "undeclared")
    fails(TypeError, difc.raise_to, ["t"])
    fails(TypeError, difc.forget, Privileges(declassify="t"))  # type: ignore[arg-type]


def privileges() -> None:
    tag = difc.make_tag()
    over = Privileges.over(tag)
    assert difc.load_privileges("default", "key") is None
    difc.store_privileges("default", "key", over)
    difc.forget(over)
    assert not difc.privileges().includes(over)
    fails(difc.Denied, difc.endorse, tag)
    assert difc.load_privileges("default", "key") == over
    difc.endorse(tag)
    assert difc.label() == Label("t", integrity=[tag])
    difc.demote(tag)
    assert difc.label() == T


def checkpoint() -> None:
    difc.checkpoint()
    difc.declassify("t")
    assert fails(difc.Denied, difc.checkpoint).rule == 11


def endpoints() -> None:
    [(folder, _)] = preopens.get_directories()
    request = http.OutgoingRequest(http.Fields())
    fails(difc.Denied, difc.label_descriptor, folder, Label("u"))
    fails(difc.Denied, difc.label_request, request, Label("u"))
    difc.label_descriptor(folder, Label())
    difc.label_request(request, Label())


def cells() -> None:
    with difc.Cell(Label(), 4) as cell:
        assert (cell.label, cell.size) == (Label(), 4)
        fails(difc.Denied, cell.write, 1, b"ab")
        cell.use_as(Label())
        cell.write(1, b"ab")
        assert cell.read(0, 4) == b"\0ab\0"
        fails(difc.Invalid, cell.read, -1, 1)
    fails(difc.Invalid, cell.read, 0, 1)
    fails(difc.Limit, difc.Cell, T, (1 << 32) - 1)


def seals() -> None:
    difc.Sealed(T, {"pay": 7}).store("default", "sealed")
    loaded = difc.Sealed.load("default", "sealed", T)
    assert loaded.relabel(Label()).label == Label() and loaded.open() == {"pay": 7}
    fails(difc.Denied, difc.Sealed(Label("t", "u"), 1).open)


def mailboxes() -> None:
    receiver, cell = difc.Receiver.make(T, messages=1), difc.Cell(T, 1)
    sender, over = receiver.sender(), Privileges.over(difc.make_tag())
    assert sender.label == receiver.label == T and receiver.receive(0.01) is None
    sender.send([1], attachments=[cell, difc.Sealed(T, 2), sender], proves=over)
    fails(difc.Full, lambda: sender.send(None, attachments=[cell], wait=False))
    message = receiver.receive(60)
    assert message and (message.body, message.proves) == ([1], over)
    same_cell, sealed, same_sender = message.attachments
    assert isinstance(same_cell, difc.Cell) and isinstance(sealed, difc.Sealed)
    assert isinstance(same_sender, difc.Sender)
    cell.write(0, b"x")
    same_sender.send("again")
    assert (same_cell.read(0, 1), sealed.open()) == (b"x", 2)
    assert receiver.receive().body == "again"


def children() -> None:
    cell = difc.Cell(T, 1)
    assert difc.region(T, stamp, 7, attachments=[cell]).open() == "python"
    assert cell.read(0, 1) == b"\7"
    assert difc.region(T, "stamp", 8, attachments=[cell], domain="js").open() == "js"
    assert cell.read(0, 1) == b"\10"
    assert "on purpose" in str(fails(difc.Error, difc.region(T, fail, None).open))
    assert "does not name" in str(fails(difc.Error, difc.region(T, "other", 0).open))
    fails(difc.Error, difc.region(T, grandchild, None).open)
    assert difc.region(T, grandchild, None, children=1).open() == "python"


def stamp(byte: int, cell: difc.Cell) -> str:
    cell.write(0, bytes([byte]))
    return "python"


def fail(_: None) -> None:
    raise ValueError("on purpose")


def grandchild(_: None) -> Any:
    return difc.region(T, stamp, 1, attachments=[difc.Cell(T, 1)]).open()


def buckets() -> None:
    fails(difc.Denied, Bucket, "other")
    bucket = Bucket()
    bucket.clear()
    bucket["é"] = b"1"
    bucket.set_many({f"n{n}": b"" for n in range(1500)})
    assert len(bucket) == 1501 and bucket.get("absent") is None
    assert bucket.get_many(["é", "absent", "n1"]) == {"é": b"1", "n1": b""}
    bucket.delete_many(key for key in list(bucket) if key != "é")
    assert bucket.increment("é", 2) == 3

    def append(old: bytes | None) -> bytes:
        if old == b"3":
            bucket["é"] = b"rival"
        return (old or b"") + b"!"

    bucket.modify("é", append)
    assert dict(bucket) == {"é": b"rival!"}
    del bucket["é"]
    fails(KeyError, bucket.__delitem__, "é")
    fails(TypeError, bucket.__setitem__, "key", "text")


def databases() -> None:
    """The same calls give the same results as with sqlite3."""
    plain = sqlite3.connect(":memory:")
    plain.execute(SCHEMA)
    for expected, found in zip(observe(plain), observe(sql.connect()), strict=True):
        assert repr(found) == repr(expected), (found, expected)
    assert "denied" in str(fails(sql.OperationalError, sql.connect, "other"))
    db = sql.connect()
    today, version = db.execute("SELECT ?, sqlite_version()", [date.min]).fetchone()
    assert today == "0001-01-01"
    assert tuple(map(int, version.split("."))) >= sql.sqlite_version_info


def observe(db: Any) -> list[object]:
    seen: list[object] = []

    def attempt(statement: str, parameters: object = ()) -> None:
        try:
            cursor = db.execute(statement, parameters)
            seen.append((cursor.fetchall(), cursor.description, cursor.rowcount))
        except (sqlite3.Error, OverflowError, UnicodeError) as error:
            seen.append(type(error))
        seen.append((statement, db.in_transaction))

    insert = "INSERT INTO items (name, value) VALUES (?, ?)"
    everything = "SELECT name, value FROM items ORDER BY id"
    values = [None, True, -(1 << 63), 0.5, "é\0'", b"\xff", bytearray(b"a")]
    seen.append(db.executemany(insert, enumerate(values)).rowcount)
    db.commit()
    attempt(everything)
    for bad in (("0", 1), ("x",), ("x", object()), ("x", 1 << 63), ("x", "\ud800")):
        attempt(insert, bad)
    db.rollback()
    attempt("SELEKT")
    attempt("SELECT :b, ':c', @a /* :d */, :b AS b -- :e", {"a": 1, "b": 2})
    attempt("SELECT :a", {})
    attempt("/* first */ update items set value = 1 where name < '2' returning name")
    attempt("INSERT OR ROLLBACK INTO items (name) VALUES ('0')")
    attempt(insert, ("after", 1))
    db.rollback()
    for statement in (
        "SAVEPOINT a",
        'SAVEPOINT "B"',
        "DELETE FROM items",
        "ROLLBACK TO SAVEPOINT b",
        "RELEASE b",
        "RELEASE A",
    ):
        attempt(statement)
    with db:
        row = db.execute(insert, ("kept", 1)).lastrowid
    attempt("SELECT name FROM items WHERE id = ?", [row])
    try:
        with db:
            db.execute(insert, ("lost", 1))
            raise KeyError
    except KeyError:
        attempt(everything)
    db.executescript(
        "UPDATE items SET value = ';'; -- ;\nDELETE FROM items WHERE name = '1'"
    )
    db.row_factory = sqlite3.Row
    cursor = db.execute(everything)
    first = cursor.fetchone()
    seen += [
        first["NAME"],
        first[1],
        dict(first),
        list(map(tuple, cursor.fetchmany(2))),
    ]
    db.row_factory, db.isolation_level = None, None
    attempt("DELETE FROM items")
    db.close()
    return [*seen, type(fails(sqlite3.Error, db.execute, everything))]
