CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    ts REAL NOT NULL,
    source TEXT NOT NULL,
    event TEXT NOT NULL,
    subject TEXT,
    before TEXT,
    after TEXT,
    shadow INT NOT NULL,
    sentinel INT NOT NULL,
    conversation TEXT,
    detail TEXT NOT NULL
);
CREATE INDEX events_by_name ON events (event, ts);
CREATE INDEX events_by_time ON events (ts);

CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    created REAL NOT NULL,
    not_before REAL NOT NULL,
    priority TEXT NOT NULL,
    revision INT NOT NULL DEFAULT 1,
    rings INT NOT NULL DEFAULT 1,
    closed INT NOT NULL DEFAULT 0,
    content TEXT NOT NULL
);
CREATE INDEX notices_by_time ON notices (created);

CREATE TABLE buttons (
    token TEXT PRIMARY KEY,
    notice INT NOT NULL,
    plugin TEXT NOT NULL,
    action TEXT NOT NULL,
    ref TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE channels (name TEXT PRIMARY KEY) WITHOUT ROWID;

-- due is null once the channel shows the newest revision.
CREATE TABLE deliveries (
    notice INT NOT NULL,
    channel TEXT NOT NULL,
    due REAL,
    rank INT NOT NULL,
    rung INT NOT NULL DEFAULT 0,
    PRIMARY KEY (notice, channel)
) WITHOUT ROWID;
CREATE INDEX deliveries_due ON deliveries (channel, rank, due) WHERE due IS NOT NULL;

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    host TEXT NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    project TEXT NOT NULL,
    cwd TEXT NOT NULL,
    state TEXT NOT NULL,
    turn INT NOT NULL,
    turn_started REAL,
    started REAL NOT NULL,
    seen REAL NOT NULL,
    focus TEXT NOT NULL,
    run TEXT NOT NULL,
    halted INT NOT NULL,
    UNIQUE (session, host, agent)
);
CREATE INDEX conversations_by_time ON conversations (seen);

-- Calls that have been announced and have not finished.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    actor TEXT NOT NULL,
    native TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    request TEXT NOT NULL,
    prompt_request TEXT,
    granted INT NOT NULL DEFAULT 0,
    approval TEXT
);
CREATE INDEX calls_by_conversation ON calls (conversation, fingerprint);

CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    origin TEXT NOT NULL,
    sender TEXT NOT NULL,
    text TEXT NOT NULL,
    created REAL NOT NULL,
    delivered REAL
);
CREATE INDEX inbox_by_conversation ON inbox (conversation, delivered);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    status TEXT NOT NULL,
    delivery TEXT NOT NULL,
    "by" TEXT,
    reason TEXT,
    conversation TEXT,
    turn INT NOT NULL,
    fingerprint TEXT NOT NULL,
    asker TEXT NOT NULL,
    key TEXT,
    created REAL NOT NULL,
    expires REAL NOT NULL,
    decided REAL,
    answers TEXT NOT NULL,
    subject TEXT NOT NULL
);
CREATE UNIQUE INDEX approvals_by_key ON approvals (asker, key) WHERE key IS NOT NULL;
CREATE INDEX approvals_pending ON approvals (expires) WHERE status = 'pending';
CREATE INDEX approvals_awaited ON approvals (conversation) WHERE delivery = 'awaited';
CREATE INDEX approvals_denied ON approvals (conversation, turn) WHERE status = 'denied';
CREATE INDEX approvals_at_terminal ON approvals (conversation) WHERE delivery = 'gave-way';

-- Rules that the owner added with a button. The ones they type are in config.toml.
CREATE TABLE rules (
    id TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    host TEXT NOT NULL,
    target TEXT NOT NULL,
    rule TEXT NOT NULL,
    created REAL NOT NULL,
    UNIQUE (target, host, scope, rule)
);

CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    local INT NOT NULL,
    created REAL NOT NULL
);

CREATE TABLE findings (
    plugin TEXT NOT NULL,
    shadow INT NOT NULL,
    key TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (plugin, shadow, key)
) WITHOUT ROWID;

CREATE TABLE ledger (
    agent TEXT NOT NULL,
    key TEXT NOT NULL,
    at REAL NOT NULL,
    conversation TEXT NOT NULL,
    project TEXT NOT NULL,
    run TEXT NOT NULL,
    model TEXT NOT NULL,
    input INT NOT NULL,
    output INT NOT NULL,
    cache_read INT NOT NULL,
    cache_write INT NOT NULL,
    usd REAL NOT NULL,
    guessed INT NOT NULL,
    PRIMARY KEY (agent, key)
) WITHOUT ROWID;
CREATE INDEX ledger_by_time ON ledger (at, usd, guessed);
CREATE INDEX ledger_by_run ON ledger (run) WHERE run != '';

CREATE TABLE transcripts (
    path TEXT PRIMARY KEY,
    inode INT NOT NULL,
    position INT NOT NULL,
    memo TEXT NOT NULL,
    seen REAL NOT NULL
) WITHOUT ROWID;

-- One row for each job. The definition of a job from the config stays in the config.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    origin TEXT NOT NULL,
    conversation TEXT,
    definition TEXT,
    created REAL NOT NULL,
    expires REAL,
    paused INT NOT NULL DEFAULT 0,
    trigger TEXT NOT NULL DEFAULT '',
    anchor REAL NOT NULL DEFAULT 0,
    -- Every occurrence up to this moment has run, or is on record as missed or skipped.
    cursor REAL NOT NULL DEFAULT 0,
    failures INT NOT NULL DEFAULT 0,
    failure_notice TEXT,
    run_count INT NOT NULL DEFAULT 0
);

CREATE TABLE job_trees (job TEXT PRIMARY KEY, snapshot BLOB NOT NULL);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    job TEXT NOT NULL,
    action TEXT NOT NULL,
    state TEXT NOT NULL,
    trigger TEXT NOT NULL,
    due REAL,
    created REAL NOT NULL,
    started REAL,
    ended REAL,
    attempts INT NOT NULL DEFAULT 0,
    exit INT,
    reason TEXT NOT NULL DEFAULT '',
    denied TEXT NOT NULL DEFAULT '[]',
    approval TEXT,
    changed TEXT NOT NULL DEFAULT '[]',
    log TEXT NOT NULL DEFAULT '',
    UNIQUE (job, due)
);
CREATE INDEX runs_by_job ON runs (job, created);
CREATE INDEX runs_open ON runs (job) WHERE ended IS NULL;
