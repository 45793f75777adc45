"""Decides which calls need a person. docs/policy.md is the manual."""
