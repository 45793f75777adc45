"""The owner's settings: their shape, how they are read, and how they are edited."""
