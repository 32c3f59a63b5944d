"""A notes app. It knows nothing of users: the host keeps each one's rows apart."""

from difc import sql
from flask import Flask, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

app = Flask(__name__)


def database() -> sql.Connection:
    if "database" not in g:
        g.database = sql.connect("default")
        g.database.row_factory = sql.Row
    connection: sql.Connection = g.database
    return connection


@app.teardown_appcontext
def close_database(_: BaseException | None) -> None:
    if "database" in g:
        g.pop("database").close()


@app.get("/")
def index() -> ResponseReturnValue:
    notes = database().execute("SELECT id, text FROM notes ORDER BY id").fetchall()
    return render_template("index.html", notes=notes)


@app.post("/notes")
def add() -> ResponseReturnValue:
    text = request.form.get("text", "").strip()
    if not text:
        abort(400, "A note needs some text.")
    with database() as db:
        db.execute("INSERT INTO notes (text) VALUES (?)", (text,))
    return redirect(url_for("index"), 303)


@app.post("/notes/<int(max=9223372036854775807):note>/delete")
def delete(note: int) -> ResponseReturnValue:
    with database() as db:
        if db.execute("DELETE FROM notes WHERE id = ?", (note,)).rowcount == 0:
            abort(404, "There is no such note.")
    return redirect(url_for("index"), 303)
