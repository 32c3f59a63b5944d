// `html` escapes each value that it is given.
import { html } from "hono/html";

/** @param {Record<string, unknown>[]} notes */
export const page = (notes) => html`<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Notes</title>
    <link rel="stylesheet" href="/static/style.css">
  </head>
  <body>
    <header><h1>Notes</h1><a href="/_difc/logout">Log out</a></header>
    <form method="post" action="/notes">
      <input name="text" aria-label="A new note" required autofocus>
      <button>Add</button>
    </form>
    <ul>
      ${notes.length > 0 ? notes.map(item) : html`<li>No notes yet.</li>`}
    </ul>
  </body>
</html>`;

/** @param {Record<string, unknown>} note */
const item = ({ id, text }) => html`
      <li>
        <span>${text}</span>
        <form method="post" action="/notes/${id}/delete"><button>Delete</button></form>
      </li>`;
