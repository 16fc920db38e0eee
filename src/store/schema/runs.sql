CREATE TABLE runs (
    id       INTEGER PRIMARY KEY,
    job      TEXT NOT NULL,
    status   TEXT NOT NULL,
    started  TEXT NOT NULL,
    finished TEXT
);

CREATE TABLE stages (
    run      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    stage    TEXT NOT NULL,
    status   TEXT NOT NULL,
    summary  TEXT NOT NULL,
    detail   TEXT NOT NULL,
    finished TEXT NOT NULL,
    seconds  REAL NOT NULL,
    PRIMARY KEY (stage, run)
);

-- The daemon has dealt with every tick of the job up to this time.
CREATE TABLE schedule (
    job   TEXT PRIMARY KEY,
    until TEXT NOT NULL
);
