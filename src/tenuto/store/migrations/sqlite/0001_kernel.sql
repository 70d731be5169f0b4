-- A column exists only if a query needs it. Everything else is in `body`, as JSON.

CREATE TABLE definitions (
    hash TEXT PRIMARY KEY,
    body BLOB NOT NULL
);

CREATE TABLE catalog (
    kind    TEXT    NOT NULL,
    name    TEXT    NOT NULL,
    version INTEGER NOT NULL,
    hash    TEXT    NOT NULL,
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    PRIMARY KEY (kind, name, version)
) WITHOUT ROWID;

-- Other tables refer to an execution by `number`. It is short and it grows, so the rows that one
-- commit writes for many runs share a few pages, where random ids would dirty a page each.
CREATE TABLE executions (
    number         INTEGER PRIMARY KEY,
    id             TEXT    NOT NULL UNIQUE,
    root_id        TEXT    NOT NULL,
    kind           TEXT    NOT NULL,
    name           TEXT    NOT NULL,
    correlation_id TEXT,
    session_id     TEXT,
    start_key      TEXT,
    created        INTEGER NOT NULL,
    revision       INTEGER NOT NULL,
    status         TEXT    NOT NULL,
    updated        INTEGER NOT NULL,
    ended          INTEGER NOT NULL,
    body           BLOB    NOT NULL
);
CREATE INDEX executions_by_session ON executions (session_id) WHERE session_id IS NOT NULL;
CREATE INDEX executions_by_start_key ON executions (start_key, name) WHERE start_key IS NOT NULL;

-- Apart from `executions`, whose row is rewritten at every step.
CREATE TABLE inputs (
    execution INTEGER PRIMARY KEY,
    body      BLOB NOT NULL
);

CREATE TABLE tasks (
    execution INTEGER NOT NULL,
    seq       INTEGER NOT NULL,
    id        TEXT    NOT NULL UNIQUE,
    revision  INTEGER NOT NULL,
    body      BLOB    NOT NULL,
    PRIMARY KEY (execution, seq)
);

CREATE TABLE messages (
    execution INTEGER NOT NULL,
    position  INTEGER NOT NULL,
    body      BLOB    NOT NULL,
    PRIMARY KEY (execution, position)
) WITHOUT ROWID;

CREATE TABLE pauses (
    execution INTEGER NOT NULL,
    task      INTEGER NOT NULL,
    id        TEXT    NOT NULL UNIQUE,
    closed    INTEGER NOT NULL,
    body      BLOB    NOT NULL,
    PRIMARY KEY (execution, task)
);

CREATE TABLE trees (
    root              INTEGER PRIMARY KEY,
    last_event        INTEGER NOT NULL,
    prompt_tokens     INTEGER NOT NULL,
    completion_tokens INTEGER NOT NULL
);

CREATE TABLE events (
    root INTEGER NOT NULL,
    id   INTEGER NOT NULL,
    body BLOB    NOT NULL,
    PRIMARY KEY (root, id)
) WITHOUT ROWID;

-- The last three hold live work only, and are derived from the rows above.

CREATE TABLE timers (
    execution INTEGER PRIMARY KEY,
    due       INTEGER NOT NULL
);
CREATE INDEX timers_by_due ON timers (due);

CREATE TABLE queued (
    execution INTEGER NOT NULL,
    seq       INTEGER NOT NULL,
    queue     TEXT    NOT NULL,
    priority  INTEGER NOT NULL,
    since     INTEGER NOT NULL,
    PRIMARY KEY (execution, seq)
) WITHOUT ROWID;
CREATE INDEX queued_in_order ON queued (queue, priority DESC, since);

CREATE TABLE claims (
    execution INTEGER NOT NULL,
    node      TEXT    NOT NULL,
    PRIMARY KEY (execution, node)
) WITHOUT ROWID;
