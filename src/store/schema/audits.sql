CREATE TABLE audits (
    id       TEXT PRIMARY KEY,
    started  TEXT NOT NULL,
    path     TEXT NOT NULL,
    files    INTEGER NOT NULL,
    findings INTEGER NOT NULL,
    fixed    INTEGER NOT NULL,
    verified INTEGER NOT NULL,
    record   TEXT NOT NULL
);
