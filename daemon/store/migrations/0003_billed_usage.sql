ALTER TABLE ledger ADD COLUMN cache_write_1h INT NOT NULL DEFAULT 0;
ALTER TABLE ledger ADD COLUMN web_searches INT NOT NULL DEFAULT 0;
ALTER TABLE ledger ADD COLUMN terms TEXT NOT NULL DEFAULT '{}';
CREATE INDEX ledger_by_conversation ON ledger (conversation);

-- Each running total that an agent has given. `began` tells apart its counters; a fork continues
-- that of its origin, and `inherited` is the part that was spent there. Both figures are JSON.
CREATE TABLE totals (
    agent TEXT NOT NULL,
    began REAL NOT NULL,
    conversation TEXT NOT NULL,
    usd REAL NOT NULL,
    figures TEXT NOT NULL,
    inherited TEXT NOT NULL,
    PRIMARY KEY (agent, began, conversation, usd)
) WITHOUT ROWID;
CREATE INDEX totals_by_conversation ON totals (conversation);
