"""Edits an agent's settings files. They are the owner's, so all that is not nightdesk's stays."""
