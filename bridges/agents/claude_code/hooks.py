"""Claude Code's hooks. Those about calls are handled here, and the others in turns.py."""

import asyncio
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from bridges.agents.claude_code import calls, commands, own_rules, permissions, replies, usage
from bridges.agents.claude_code.entries import GUARDING
from bridges.agents.claude_code.outcome import was_interrupted
from bridges.agents.claude_code.runner import Turn
from bridges.agents.claude_code.settings import CONFIG_DIR, Settings, config_folder
from bridges.agents.claude_code.turns import Turns
from daemon.agents.hooks.dispatch import Handlers, subagent_started, subagent_stopped
from daemon.agents.hooks.interrupts import Interrupts
from daemon.agents.hooks.replies import Reply
from daemon.agents.usage import Follower
from daemon.plugin import AgentHooks, FiredHook, Hook, KitContext, excerpt


class Hooks(AgentHooks[Settings]):
    guarding = GUARDING
    counts_own_usage = True
    reads_additional_context = True

    def __init__(self, context: KitContext[Settings]) -> None:
        super().__init__(context)
        self._turns = Turns(context)
        self._interrupts = Interrupts(context, was_interrupted)
        self._follower = Follower(context, partial(usage.read_session, context))
        self._follower.make_up_for_downtime(partial(usage.find_transcripts, config_folder()))

    def handlers(self) -> Handlers:
        return {
            "SessionStart": self._turns.session_start,
            "UserPromptSubmit": self._turns.prompt,
            "PreToolUse": self._before_call,
            "PermissionRequest": self._permission,
            "PermissionDenied": self._blocked,
            "PostToolUse": self._after_call,
            "PostToolUseFailure": self._after_call,
            "SubagentStart": subagent_started,
            "SubagentStop": subagent_stopped,
            "Notification": self._turns.notification,
            "Stop": self._turns.stop,
            "StopFailure": self._turns.stop_failure,
            "SessionEnd": self._turns.session_end,
        }

    async def complete(self, hook: FiredHook) -> None:
        if hook.ref.host:
            return
        pid = hook.env("CLAUDE_PID")
        if pid.isdecimal() and len(pid) < 10 and not hook.ref.confined:
            hook.set_pid(int(pid))
        if hook.call.tool == "Skill":
            places = _owners_places(hook)
            hook.call = await asyncio.to_thread(commands.vet_skill, hook.call, *places)

    async def heard(self, hook: FiredHook) -> None:
        if who := hook.known_conversation():
            self._follower.follow(who, hook.transcript)
            self._interrupts.watch(who, hook)

    async def _before_call(self, hook: FiredHook) -> Reply:
        if hook.call.kind == "plan" and hook.ref.session:
            hook.intent("plan", hook.call.text)
        terms = permissions.terms(hook)
        if hook.turn and hook.call.kind == "shell":
            # The daemon may carry out a push itself, where Claude Code's rules never see it.
            terms = await _with_own_rules(terms, hook, "deny", "ask")
        ruling = await hook.before_call(terms)
        words = "" if ruling.halt else hook.take_words()
        return replies.before_call(hook.call, ruling, words)

    async def _permission(self, hook: FiredHook) -> Reply:
        terms = permissions.terms(hook)
        if hook.ref.confined:
            terms = await _with_own_rules(terms, hook, "ask")
            wants_person = terms.own_rules == "some"
        else:
            wants_person = _ask_rule_may_apply(hook)
        if wants_person:
            terms = replace(terms, unasked="none")
        return replies.permission(hook.call, await hook.permission(terms))

    async def _blocked(self, hook: FiredHook) -> Reply:
        """Auto mode's check has blocked a call, or failed. Only its wording tells which."""
        reason = hook.text("reason")
        # With no verdict the model is told to try again, so there is nothing to override.
        check_failed = reason.startswith(("Classifier unavailable", "Auto mode unavailable"))
        caution = permissions.RETRY.format(excerpt(reason, 500))
        terms = replace(permissions.terms(hook), caution=caution)
        ruling = await hook.blocked(terms, reason, may_retry=not check_failed)
        # After ten failures in a row it ends the turn, and neither Stop nor StopFailure follows.
        gave_up = reason.startswith("Auto mode unavailable") and "stopped" in reason
        if gave_up and not hook.ref.actor:
            hook.turn_ended(reason, failure="error", tell=True)
        return replies.after_block(ruling)

    async def _after_call(self, hook: FiredHook) -> Reply:
        response = hook.payload.get("tool_response")
        error = (hook.text("error") or "it failed") if hook.event == "PostToolUseFailure" else ""
        output = json.dumps(response) if response else ""
        milliseconds = hook.payload.get("duration_ms")
        duration = milliseconds / 1000 if isinstance(milliseconds, int) else None
        with self.context.store.transaction():
            hook.call_finished(error=error, output=output, duration=duration)
            if todo := calls.todo_list(hook.call):
                hook.intent("todo", todo)
            return {} if hook.payload.get("is_interrupt") else hook.reply_with_words()


def _folder(hook: FiredHook) -> Path:
    """The config folder of the hook's session."""
    return Path(hook.env(CONFIG_DIR) or config_folder())


def _owners_places(hook: FiredHook) -> tuple[Path, str]:
    """The config folder and the working folder. A confined run's word and files do not count."""
    turn = hook.turn
    if isinstance(turn, Turn) and turn.request.cell:
        return turn.settings.folder(), str(turn.request.cell.owners_folder(turn.request.cwd))
    return _folder(hook), hook.call.cwd


async def _with_own_rules(terms: Hook, hook: FiredHook, *kinds: str) -> Hook:
    folder, cwd = _owners_places(hook)
    is_restricted = await asyncio.to_thread(own_rules.is_restricted, hook.call, folder, cwd, kinds)
    return replace(terms, own_rules="some" if is_restricted else "none")


def _ask_rule_may_apply(hook: FiredHook) -> bool:
    if hook.ref.host:
        return True  # its settings files are out of sight
    # A transcript lies in FOLDER/projects/PROJECT, which names the folder for a plain HTTP hook.
    folders = {_folder(hook), *Path(hook.transcript).parents[2:3]}
    return own_rules.ask_rule_may_apply(hook.call, folders, hook.env("CLAUDE_PROJECT_DIR"))
