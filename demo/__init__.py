"""A two-minute tour: scripted agents go through a real daemon in a scratch home."""
