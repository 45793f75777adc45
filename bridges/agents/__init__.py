"""One bridge for each coding agent."""
