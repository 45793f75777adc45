"""Putting nightdesk's hooks into an agent's settings, checking them, and taking them out."""
