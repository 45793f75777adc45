"""The core of nightdesk. Plug-ins import `daemon.plugin` and nothing else from here."""

__version__ = "0.1.0"
