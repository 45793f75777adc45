"""Jobs: a trigger and an action. docs/jobs.md is the manual."""
