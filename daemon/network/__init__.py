"""The way from a sandbox to the hosts that it may reach. docs/network.md is the guide."""
