"""Notices when two agents pursue the same thing, or make changes that will conflict."""
