-- RUNS

CREATE TABLE runs (
    id       INTEGER PRIMARY KEY,
    job      TEXT NOT NULL,
    status   TEXT NOT NULL,
    started  TEXT NOT NULL,
    finished TEXT
);

-- The latest record of each.
CREATE TABLE stages (
    run      INTEGER NOT NULL,
    stage    TEXT PRIMARY KEY,
    status   TEXT NOT NULL,
    summary  TEXT NOT NULL,
    detail   TEXT NOT NULL,
    finished TEXT NOT NULL,
    seconds  REAL NOT NULL
);

-- The daemon has dealt with every tick of the job up to this time.
CREATE TABLE schedule (
    job   TEXT PRIMARY KEY,
    until TEXT NOT NULL
);

-- SOURCES

CREATE TABLE sources (
    name  TEXT PRIMARY KEY,
    state TEXT NOT NULL -- JSON
);

-- THREATS

CREATE TABLE threats (
    id         TEXT PRIMARY KEY,
    title      TEXT NOT NULL,
    url        TEXT,
    source     TEXT NOT NULL,
    provenance TEXT NOT NULL,
    published  TEXT,
    collected  TEXT NOT NULL,
    analysis   TEXT, -- JSON
    severity   INTEGER, -- the analysis's, to sort by
    coverage   TEXT NOT NULL DEFAULT 'pending',
    tried      INTEGER NOT NULL DEFAULT 0,
    missed     INTEGER NOT NULL DEFAULT 0,
    note       TEXT NOT NULL DEFAULT '',
    summary    TEXT NOT NULL,
    body       TEXT NOT NULL -- last, so that listing never reads past it
);
CREATE INDEX threats_by_coverage ON threats (coverage, severity);

-- Every id and link under which a threat has been seen.
CREATE TABLE threat_keys (
    key    TEXT PRIMARY KEY,
    threat TEXT NOT NULL REFERENCES threats ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX threat_keys_by_threat ON threat_keys (threat);

CREATE TABLE cases (
    id      INTEGER PRIMARY KEY,
    threat  TEXT NOT NULL REFERENCES threats ON DELETE CASCADE,
    digest  TEXT NOT NULL,
    kind    TEXT NOT NULL CHECK (kind IN ('technique', 'attack', 'benign')),
    missed  INTEGER,
    content TEXT NOT NULL, -- JSON
    UNIQUE (threat, digest)
);

-- LAYERS

-- A version never changes, and is kept for a while so that a change can be rolled back.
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
-- Each version that a change took a layer from or to.
CREATE VIEW layer_mentions AS
    SELECT layer_changes.id AS change, step.value ->> 'layer' AS name, side.value ->> 'version' AS version
    FROM layer_changes, json_each(steps) AS step, json_each(step.value) AS side WHERE side.type = 'object';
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

-- TRIALS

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

-- CALLS

-- Every call to a model. A request is kept only as its hash, since it may hold the operator's secrets.
CREATE TABLE calls (
    id            INTEGER PRIMARY KEY,
    time          TEXT NOT NULL,
    role          TEXT NOT NULL,
    model         TEXT NOT NULL,
    request       TEXT NOT NULL,
    outcome       TEXT NOT NULL,
    reply         TEXT NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost          REAL NOT NULL,
    seconds       REAL NOT NULL
);

CREATE INDEX calls_by_time ON calls (time, cost);

-- INCIDENTS

-- Agents resend their history, so a finding that recurs is counted, not stored again.
CREATE TABLE incidents (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    identity   TEXT NOT NULL UNIQUE,
    first_seen TEXT NOT NULL,
    last_seen  TEXT NOT NULL,
    count      INTEGER NOT NULL,
    sighting   TEXT NOT NULL
);
CREATE INDEX incidents_by_recency ON incidents (last_seen);

CREATE TABLE exceptions (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    fingerprint TEXT NOT NULL UNIQUE,
    layer       TEXT NOT NULL,
    rule        TEXT NOT NULL,
    incident    INTEGER NOT NULL,
    note        TEXT NOT NULL,
    created     TEXT NOT NULL
);

CREATE TABLE live_counts (
    layer   TEXT NOT NULL,
    version INTEGER NOT NULL,
    seen    INTEGER NOT NULL,
    fired   INTEGER NOT NULL,
    PRIMARY KEY (layer, version)
);

-- Each MCP tool's definition as first seen. A server is a hash of its command line.
CREATE TABLE pinned_tools (
    server TEXT NOT NULL,
    tool   TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (server, tool)
);

-- Rises with every change to what a pipeline is assembled from, so that running gateways can poll it.
CREATE TABLE pipeline (revision INTEGER NOT NULL);
INSERT INTO pipeline VALUES (0);
CREATE TRIGGER exception_added AFTER INSERT ON exceptions BEGIN UPDATE pipeline SET revision = revision + 1; END;
CREATE TRIGGER exception_removed AFTER DELETE ON exceptions BEGIN UPDATE pipeline SET revision = revision + 1; END;

-- AUDITS

CREATE TABLE audits (
    id       TEXT PRIMARY KEY,
    started  TEXT NOT NULL,
    path     TEXT NOT NULL,
    files    INTEGER NOT NULL,
    findings INTEGER NOT NULL,
    patched  INTEGER NOT NULL,
    verified INTEGER NOT NULL,
    record   TEXT NOT NULL
);
