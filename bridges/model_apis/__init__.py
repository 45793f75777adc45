"""The wire formats of model APIs, which agent bridges share. This is no plug-in.

For each there is what a request from a cell may ask, and how a reply tells of its usage.
"""
