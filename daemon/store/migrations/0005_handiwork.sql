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
