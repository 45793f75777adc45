"""The Chat Completions API, which most routers, hosts and local servers speak."""
