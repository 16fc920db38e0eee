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
