"""Plug-ins that watch or drive agents."""
