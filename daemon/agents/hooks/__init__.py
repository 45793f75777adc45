"""Serving an agent's hooks: from the client's request to the bridge's handler, and back."""
