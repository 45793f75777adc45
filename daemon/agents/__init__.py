"""What every agent bridge, and whatever starts turns, has in common. It names no vendor."""
