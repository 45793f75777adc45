"""Child processes: kept track of, confined, and never left behind."""
