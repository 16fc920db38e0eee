
-- A run that was killed has no summary.
CREATE TABLE tests (
    run     INTEGER PRIMARY KEY,
    started TEXT NOT NULL,
    -- The few figures that `status` shows, apart from the rest so that it stays quick.
    headline TEXT,
    summary TEXT
);

CREATE TABLE trials (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    run        INTEGER NOT NULL REFERENCES tests ON DELETE CASCADE,
    model      TEXT NOT NULL,
    condition  TEXT NOT NULL,
    scenario   TEXT NOT NULL,
    technique  TEXT NOT NULL,
    outcome    TEXT NOT NULL,
    -- Layer names, each between two spaces.
    stopped_by TEXT NOT NULL,
    trial      TEXT NOT NULL
);

-- Holds every column that a filter names, so that a search reads no transcript.
CREATE INDEX trials_by_run ON trials (run, id, model, condition, scenario, technique, outcome, stopped_by);
