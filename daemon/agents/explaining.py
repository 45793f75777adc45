"""What `attach` says of the gate, in the same words for every agent."""

HELD_WHILE_AWAY = "risky calls, scripts, unknown programs and unknown tools"


def explain_outage(product: str, *, strict: bool) -> list[str]:
    away = (
        "If the daemon cannot be reached while you are away, a call waits for it for up to a "
        "minute, and is then refused."
    )
    after = (
        "the call is refused there too, because of --strict"
        if strict
        else f"{product} works as without nightdesk (--strict refuses its calls instead)"
    )
    return [away, f"At the desk a restart is waited out (15 s), and after that {after}."]
