"""Finding, starting and stopping sentinels and bridges."""
