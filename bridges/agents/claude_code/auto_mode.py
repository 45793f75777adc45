"""Auto mode, in which a safety check on the vendor's server stands in for the person.

The check can block a call or fail to answer. Either fires PermissionDenied, and only the wording
of its reason tells them apart. An allow from a hook overrides both.
"""

BEFORE_CHECK = "Allow overrides auto mode's safety check, which has not seen this call yet."
AFTER_CHECK = "Allow overrides auto mode's safety check, which may have blocked this call."
RETRY = (
    "Allow overrides auto mode's safety check: the agent is told to try this very call again, "
    "and it then runs once. The check said: {}"
)


def check_failed(reason: str) -> bool:
    """It gave no verdict. The model is told to try again, so there is nothing to override."""
    return reason.startswith(("Classifier unavailable", "Auto mode unavailable"))


def ends_turn(reason: str) -> bool:
    """After ten failures in a row. Neither Stop nor StopFailure follows."""
    return reason.startswith("Auto mode unavailable") and "stopped" in reason
