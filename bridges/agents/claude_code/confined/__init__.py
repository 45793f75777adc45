"""Claude Code in a run's cell. Its login stays outside, and so does the counting of its usage."""
