-- What tells one conversation from another: see daemon/conversations/naming.py.
ALTER TABLE conversations ADD COLUMN task TEXT NOT NULL DEFAULT '';
ALTER TABLE conversations ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE conversations ADD COLUMN title TEXT NOT NULL DEFAULT ''
