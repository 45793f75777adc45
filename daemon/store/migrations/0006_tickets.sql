-- For a run whose work a plug-in keeps across restarts: where to find that work, as JSON.
ALTER TABLE runs ADD COLUMN ticket TEXT
