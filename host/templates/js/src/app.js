// A notes app. It knows nothing of users: the host keeps each one's rows apart.
import { Database } from "difc-guest/sql";
import { Hono } from "hono";
import { page } from "./page.js";

const app = new Hono();
const database = new Database("default");

app.get("/", (c) => c.html(page(database.all("SELECT id, text FROM notes ORDER BY id"))));

app.post("/notes", async (c) => {
  const { text } = await c.req.parseBody();
  if (typeof text !== "string" || !text.trim()) return c.text("A note needs some text.", 400);
  database.run("INSERT INTO notes (text) VALUES (?)", text.trim());
  return c.redirect("/", 303);
});

app.post("/notes/:id{[0-9]+}/delete", (c) => {
  const { changes } = database.run("DELETE FROM notes WHERE id = ?", Number(c.req.param("id")));
  return changes === 0 ? c.text("There is no such note.", 404) : c.redirect("/", 303);
});

export default app;
