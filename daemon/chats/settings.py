"""For the config tables of chats."""


def listed(value: object) -> object:
    """`users` as a list, also where one stands alone or several stand in one text."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return value if isinstance(value, list | tuple) else [value]
