-- Times are ISO 8601 text, as on the wire.
CREATE TABLE mailbox_messages (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    direct INT NOT NULL, -- certainly for one reader, so that any completion closes it
    type TEXT NOT NULL,
    priority TEXT NOT NULL,
    audience TEXT,
    reply_to TEXT,
    timestamp TEXT NOT NULL,
    expires_at TEXT, -- only where the sender set it
    kept_until TEXT NOT NULL,
    subject TEXT NOT NULL,
    body TEXT NOT NULL
);
-- Wide, so that mail that has been read is passed over without fetching its row.
CREATE INDEX mailbox_by_recipient
    ON mailbox_messages (recipient, timestamp, seq, kept_until, audience, direct, sender);
CREATE INDEX mailbox_by_sender ON mailbox_messages (sender, timestamp);
CREATE INDEX mailbox_by_time ON mailbox_messages (timestamp);
CREATE INDEX mailbox_by_end ON mailbox_messages (kept_until);

CREATE TABLE mailbox_receipts (
    message INT NOT NULL,
    reader TEXT NOT NULL,
    read TEXT,
    completed TEXT,
    outcome TEXT,
    PRIMARY KEY (message, reader)
) WITHOUT ROWID;

-- Copies that wait in the inbox of a conversation.
CREATE TABLE mailbox_copies (entry INTEGER PRIMARY KEY, message INT NOT NULL, reader TEXT NOT NULL);
CREATE INDEX mailbox_copies_by_message ON mailbox_copies (message);

CREATE TABLE mailbox_journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    timestamp TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX mailbox_journal_by_time ON mailbox_journal (timestamp);

CREATE TABLE mailbox_agents (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT,
    session_id TEXT NOT NULL,
    pid INT NOT NULL,
    status TEXT NOT NULL DEFAULT 'idle',
    current_tool TEXT,
    current_task TEXT,
    iterations INT NOT NULL DEFAULT 0,
    tool_calls INT NOT NULL DEFAULT 0,
    seen REAL NOT NULL,
    beat REAL NOT NULL DEFAULT 0
);

CREATE TABLE mailbox_clients (id TEXT PRIMARY KEY, seen REAL NOT NULL, beat REAL NOT NULL DEFAULT 0);
