-- In a replica: batches of incidents and counts, until the daemon has stored them.
CREATE TABLE outbox (
    batch   TEXT PRIMARY KEY,
    traffic TEXT NOT NULL -- JSON
);

-- In a daemon: the latest batches that it has stored, so that one which comes again counts once.
CREATE TABLE receipts (
    id    INTEGER PRIMARY KEY,
    batch TEXT NOT NULL UNIQUE
);
