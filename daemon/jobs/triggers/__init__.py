"""What makes a job due: the clock, or a change to a file."""
