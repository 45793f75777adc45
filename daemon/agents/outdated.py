"""Whether an agent's hooks are those that this version of nightdesk would attach."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from daemon.base.home import HOOK_CLIENT, Home

# These may differ and still work: where files lie, and the wait, which has a check of its own.
_INCIDENTAL = re.compile(r"""(?:'[^']*'|"'")+|/[^\s)]*|(?<= wait=)\d+""")


def outdated_hooks(
    home: Home,
    installed: Mapping[str, Sequence[Mapping[str, Any]]],
    wanted: Mapping[str, Mapping[str, Any]],
) -> str:
    """Why the agent must be attached again; empty if it need not be.

    `installed` is as `our_hooks` gives it, and `wanted` as `with_hooks` takes it.
    """
    if missing := [event for event in wanted if event not in installed]:
        return f"they are out of date: there is none for {', '.join(missing)}"
    for event, group in wanted.items():
        if _form(installed[event][0]) != _form(group["hooks"][0]):
            return f"they are out of date: the one for {event} is not what this version attaches"
    # A daemon renews the copy when it starts, but a hub's other machines have no daemon.
    if home.hook.is_file() and home.hook.read_bytes() != HOOK_CLIENT.read_bytes():
        return f"they are out of date: {home.hook} is from another version"
    return ""


def _form(hook: Mapping[str, Any]) -> str:
    return _INCIDENTAL.sub("", hook["command"])
