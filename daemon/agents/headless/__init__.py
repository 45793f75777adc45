"""A turn that the daemon starts, as the agent's bridge takes it."""
