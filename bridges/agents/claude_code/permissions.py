"""Where Claude Code's own permission system has the last word over nightdesk's policy."""

from typing import Literal

from daemon.plugin import Call, FiredHook, Hook

# The modes in which a pre-tool "ask" is known to bring up the dialog.
PROMPTING_MODES = ("default", "acceptEdits", "plan", "auto")
# In these, a call that nightdesk leaves alone passes a person, auto mode's check or the owner's own
# rules. A mode that is new may ask nothing.
REVIEWING_MODES = (*PROMPTING_MODES, "manual", "dontAsk")

# In auto mode a check on the vendor's server stands in for the person. A hook's allow overrides it.
BEFORE_CHECK = "Allow overrides auto mode's safety check, which has not seen this call yet."
AFTER_CHECK = "Allow overrides auto mode's safety check, which may have blocked this call."
RETRY = (
    "Allow overrides auto mode's safety check: the agent is told to try this very call again, "
    "and it then runs once. The check said: {}"
)


def seat(hook: FiredHook) -> Literal["terminal", "headless", "unknown"]:
    """Unknown is an editor, a program built on the SDK, or a plain HTTP hook."""
    entry = hook.env("CLAUDE_CODE_ENTRYPOINT")
    if hook.ref.run or entry == "sdk-cli":
        return "headless"
    attended = hook.env("CLAUDE_CODE_SESSION_ATTENDED") != "0"
    return "terminal" if entry == "cli" and attended else "unknown"


def terms(hook: FiredHook) -> Hook:
    """What the gate must know of the session to rule on this hook's call."""
    mode = hook.text("permission_mode")
    cautions = []
    if _leaves_sandbox(hook.call):
        cautions.append("It would run outside Claude Code's sandbox.")
    if mode == "auto" and hook.call.kind not in ("question", "plan"):
        cautions.append(BEFORE_CHECK if hook.event == "PreToolUse" else AFTER_CHECK)
    return Hook(
        terminal=_dialog(hook),
        can_prompt=seat(hook) == "terminal" and mode in PROMPTING_MODES,
        unasked=_unasked(hook.call, mode),
        reviewed=mode in REVIEWING_MODES,
        caution=" ".join(cautions),
    )


def _dialog(hook: FiredHook) -> Literal["none", "open", "hidden"]:
    if seat(hook) == "headless":
        return "none"
    # Payloads do not say whether a subagent is in the background, where its dialog is held back.
    return "open" if hook.event == "PermissionRequest" and not hook.ref.actor else "hidden"


def _leaves_sandbox(call: Call) -> bool:
    return call.kind == "shell" and bool(call.arguments.get("dangerouslyDisableSandbox"))


def _unasked(call: Call, mode: str) -> Literal["any", "harmless", "none"]:
    """Which of the policy's allows may be handed over. An allow skips the mode's own check."""
    if call.kind in ("question", "plan") or mode == "dontAsk":
        return "none"
    if mode == "plan":
        return "any" if call.kind in ("read", "fetch") else "none"
    if mode not in ("default", "manual", "acceptEdits", "bypassPermissions", ""):
        return "harmless"  # auto mode, whose classifier stays in charge, or one that is new
    return "harmless" if _leaves_sandbox(call) else "any"
