"""Every transition, in SQLite first and then in the JSONL files."""
