"""Plug-ins that translate between the daemon and something outside it."""
