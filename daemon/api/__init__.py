"""The HTTP server, and the routes and chat commands that reach the core, a file for each topic.

A topic reads a request, calls the part of the core that has the rules, and words the reply.
"""
