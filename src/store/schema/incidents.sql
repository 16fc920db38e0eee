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
