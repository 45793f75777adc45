"""The running daemon: it builds the parts, keeps them going, and hosts the plug-ins."""
