"""What the agents spend, and the ceilings on it."""
