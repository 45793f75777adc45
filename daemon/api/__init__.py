"""The core as the owner and scripts reach it: HTTP routes and chat commands, by topic."""
