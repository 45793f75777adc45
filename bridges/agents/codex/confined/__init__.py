"""Codex in a cell: what it is given in there, and its way to the model."""
