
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
