"""Addresses on their way to a person or a sandbox."""

import re


def without_credentials(url: str) -> str:
    """A user's name stays only for SSH, since over HTTP it may be a token."""
    url = re.sub(r"(?<=://)([^/:@]*)[^/]*@", r"\1@" if url.startswith("ssh") else "", url)
    return url.partition("?")[0] if "://" in url else url
