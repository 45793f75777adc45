"""A turn that the daemon starts, as the plug-in that wants it sees it: held to its terms."""
