"""The SQLite database that holds all state."""
