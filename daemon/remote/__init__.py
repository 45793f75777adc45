"""A conversation in both directions: what the owner hears of an agent, and says and does to it."""
