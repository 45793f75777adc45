-- `scanned`, `oldest`, `moment`, `began` and `ended` are moments: see daemon/checkpoints.
CREATE TABLE checkouts (
    path TEXT PRIMARY KEY,
    scanned INT NOT NULL,
    oldest INT NOT NULL
) WITHOUT ROWID;

CREATE TABLE checkpoints (
    id TEXT PRIMARY KEY,
    checkout TEXT NOT NULL,
    moment INT NOT NULL,
    at REAL NOT NULL,
    conversation TEXT,
    turn INT,
    why TEXT NOT NULL,
    about TEXT NOT NULL,
    left_out INT NOT NULL
) WITHOUT ROWID;
CREATE INDEX checkpoints_by_checkout ON checkpoints (checkout, moment);

-- A turn, or with `call` set a call that may change files. `marks` is JSON.
CREATE TABLE spans (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    checkout TEXT NOT NULL,
    conversation TEXT NOT NULL,
    turn INT NOT NULL,
    call INT,
    actor TEXT NOT NULL DEFAULT '',
    pid INT,
    began INT NOT NULL,
    ended INT,
    ran_from INT NOT NULL DEFAULT 0,
    marks TEXT NOT NULL DEFAULT '[]',
    anywhere INT NOT NULL DEFAULT 1,
    lingers INT NOT NULL DEFAULT 0,
    asked INT NOT NULL DEFAULT 0,
    finished INT NOT NULL DEFAULT 0,
    unattended INT NOT NULL DEFAULT 0,
    doubtful INT NOT NULL DEFAULT 0
);
CREATE INDEX spans_by_conversation ON spans (conversation, turn);
CREATE INDEX spans_by_call ON spans (call) WHERE call IS NOT NULL;
CREATE INDEX spans_by_end ON spans (ended);

-- What a conversation's calls have created in the temporary folder.
CREATE TABLE scratch (
    id INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL,
    path BLOB NOT NULL,
    UNIQUE (conversation, path)
);

-- The files that a conversation's tools have made, each as that conversation last left it.
CREATE TABLE made_files (
    id INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL,
    path BLOB NOT NULL,
    stamp TEXT NOT NULL,
    UNIQUE (conversation, path)
);

-- The commits of the stash entries that its calls have made.
CREATE TABLE made_stashes (
    id INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL,
    entry TEXT NOT NULL,
    UNIQUE (conversation, entry)
);

-- JSON: how those files and stashes were before a call that may make some.
ALTER TABLE calls ADD COLUMN outset TEXT;
