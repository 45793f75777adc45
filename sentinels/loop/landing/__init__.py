"""Merges, drops and publishes the work of finished runs. docs/review.md is the guide."""
