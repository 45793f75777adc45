"""Reads a shell command line and finds out what it would do."""
