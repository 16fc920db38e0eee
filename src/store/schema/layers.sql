-- A version never changes, and is kept so that a change can be rolled back.
CREATE TABLE layer_versions (
    name      TEXT NOT NULL,
    version   INTEGER NOT NULL,
    hash      TEXT NOT NULL,
    created   TEXT NOT NULL,
    manifest  TEXT NOT NULL,
    pedigree  TEXT NOT NULL,
    component BLOB NOT NULL,
    data      BLOB NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE layers (
    name     TEXT PRIMARY KEY,
    standing TEXT NOT NULL,
    -- Its live counts when the current window began.
    seen     INTEGER NOT NULL DEFAULT 0,
    fired    INTEGER NOT NULL DEFAULT 0
);

-- These two cover built-in layers too.
CREATE TABLE layer_worth (name TEXT PRIMARY KEY, worth TEXT NOT NULL);
-- A layer that is not here comes after these, by its priority.
CREATE TABLE layer_order (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);

CREATE TABLE layer_changes (
    id       INTEGER PRIMARY KEY,
    at       TEXT NOT NULL,
    kind     TEXT NOT NULL,
    reason   TEXT NOT NULL,
    steps    TEXT NOT NULL,
    undoable INTEGER NOT NULL
);
CREATE TRIGGER layer_changed AFTER INSERT ON layer_changes BEGIN UPDATE pipeline SET revision = revision + 1; END;

CREATE TABLE attempts (
    id      INTEGER PRIMARY KEY,
    threat  TEXT NOT NULL,
    -- Of all that the outcome depends on, so that the same work is not done twice.
    digest  TEXT NOT NULL,
    attempt TEXT NOT NULL
);
CREATE INDEX attempts_by_threat ON attempts (threat);
CREATE INDEX attempts_by_digest ON attempts (digest);
