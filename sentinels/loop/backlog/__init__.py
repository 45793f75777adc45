"""The queue of tasks. docs/backlog.md is the guide."""
