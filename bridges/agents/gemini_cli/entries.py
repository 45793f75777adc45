"""The hooks that nightdesk gives Gemini CLI, by event."""

import secrets

from bridges.agents.gemini_cli.settings import PROGRAM
from daemon.agents.attach.entries import Entry
from daemon.plugin import HookFormat, HookTerms

GUARDING = ("BeforeTool",)
_ALWAYS = ("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool")

FORMAT = HookFormat(agent=PROGRAM.name, units_per_second=1000, longest_timeout=2**31 - 1)


def attached(terms: HookTerms) -> dict[str, Entry]:
    events = (*_ALWAYS, "Notification", "AfterAgent", "SessionEnd")
    return {event: _entry(event, terms) | {"name": "nightdesk"} for event in events}


def in_a_run(terms: HookTerms) -> dict[str, Entry]:
    more = {
        # A name that cannot be guessed cannot be listed as disabled.
        "name": f"nightdesk-{secrets.token_hex(8)}",
        "env": {
            # Named here, the variable survives the redaction of a hook's environment.
            "NIGHTDESK_RUN": "$NIGHTDESK_RUN",
            # Or bash first reads a file that a run may write: ~/.bashrc, as its input is a socket.
            "SHLVL": "1",
            "BASH_ENV": "",
        },
    }
    return {event: _entry(event, terms) | more for event in (*_ALWAYS, "BeforeModel")}


def _entry(event: str, terms: HookTerms) -> Entry:
    return FORMAT.guarding(terms) if event in GUARDING else FORMAT.reporting(terms)
