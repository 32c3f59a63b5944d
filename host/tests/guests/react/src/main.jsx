// An ordinary single-page app, which knows nothing of the frame that it runs in.
import { lazy, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, Link, Route, Routes } from "react-router";

const Note = lazy(() => import("./note.jsx"));

function Notes() {
  const [notes, setNotes] = useState([]);
  useEffect(() => {
    const changes = new EventSource("/_difc/changes");
    const load = async () => setNotes(await (await fetch("/api/notes")).json());
    for (const kind of ["open", "message"]) changes.addEventListener(kind, load);
    return () => changes.close();
  }, []);
  return (
    <>
      <form action={(body) => fetch("/api/notes", { method: "POST", body })}>
        <input name="text" aria-label="A new note" />
        <button>Add</button>
      </form>
      <p>{notes.length} notes</p>
      {notes.map(({ id, text }) => (
        <Link key={id} to={`/notes/${id}`}>
          {text}
        </Link>
      ))}
    </>
  );
}

createRoot(document.getElementById("root")).render(
  <BrowserRouter>
    <Routes>
      <Route path="/" element={<Notes />} />
      <Route path="/notes/:id" element={<Note />} />
    </Routes>
  </BrowserRouter>,
);
