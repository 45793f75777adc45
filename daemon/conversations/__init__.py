"""What each agent is doing, and what is waiting to be said to it."""
