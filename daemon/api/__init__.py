"""The HTTP server, and the routes and chat commands that reach the core, a file for each topic."""
