"""One HTTP server for hooks, the API and whatever plug-ins add."""
