-- There is no user column: the host keeps each user's rows apart.
CREATE TABLE notes (
  id INTEGER PRIMARY KEY,
  text TEXT NOT NULL
);
