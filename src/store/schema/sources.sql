CREATE TABLE sources (
    name  TEXT PRIMARY KEY,
    state TEXT NOT NULL -- JSON
);
