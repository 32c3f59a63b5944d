// The React app's API, and the same notes as an htmx app. It takes the place of the Hono template's app.
import { Database } from "difc-guest/sql";
import { Hono } from "hono";
import { csrf } from "hono/csrf";
import { html } from "hono/html";

const app = new Hono().use(csrf());
const database = new Database("default");
const all = () => database.all("SELECT id, text FROM notes ORDER BY id");
const add = async (c) => database.run("INSERT INTO notes (text) VALUES (?)", (await c.req.parseBody()).text);

app.get("/api/notes", (c) => c.json(all()));
app.get("/api/notes/:id", (c) => c.text(all().find(({ id }) => String(id) === c.req.param("id")).text));
app.post("/api/notes", async (c) => c.json(await add(c)));

const page = (main) => html`<!doctype html><title>Notes in htmx</title><script src="/htmx.min.js"></script><body hx-boost="true">${main}</body>`;
const count = () => html`<p id="count">${all().length} notes</p>`;
app.get("/htmx", (c) =>
  c.html(
    page(html`<form hx-post="/htmx" hx-target="#count" hx-swap="outerHTML"><input name="text" /><button id="add">Add</button></form>
      ${count()}<a href="/htmx/about">About</a><button id="done" hx-post="/htmx/done">Done</button>`),
  ),
);
app.post("/htmx", async (c) => (await add(c)) && c.html(count()));
app.get("/htmx/about", (c) => c.html(page(html`<p>It is about notes</p>`)));
app.post("/htmx/done", (c) => c.body(null, 204, { "HX-Redirect": "/" }));

export default app;
