-- For the account of a conversation: see daemon/account/records.py, which repeats these conditions.
CREATE INDEX events_by_conversation ON events (conversation, event) WHERE conversation IS NOT NULL;
CREATE INDEX events_by_turn ON events (conversation, json_extract(detail, '$.turn'))
    WHERE event = 'turn.started';
CREATE INDEX events_by_call ON events (json_extract(detail, '$.call'))
    WHERE event IN ('call.finished', 'call.blocked', 'approval.requested', 'approval.decided');
DROP INDEX ledger_by_conversation;
CREATE INDEX ledger_by_conversation ON ledger (conversation, at, usd, guessed);

-- Masked texts that are too long for their event. `length` is that of the text before any cut.
CREATE TABLE texts (seq INTEGER PRIMARY KEY, text TEXT NOT NULL, length INT NOT NULL);

-- The process in which a conversation's agent runs. `born` tells it from a later one with its pid.
CREATE TABLE processes (
    conversation TEXT PRIMARY KEY,
    pid INT NOT NULL,
    born TEXT NOT NULL
) WITHOUT ROWID;
