"""Codex's hooks, as reports and rulings."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from bridges.agents.codex import calls, commits, frontend, own_rules, replies, transcript
from bridges.agents.codex.entries import GUARDING
from bridges.agents.codex.meter import FailureWatch, Meter
from bridges.agents.codex.settings import Settings
from bridges.agents.codex.usage import TRANSCRIPT
from daemon.agents.fields import text
from daemon.agents.hooks.dispatch import Handlers, subagent_started
from daemon.agents.hooks.recent import Recent
from daemon.agents.hooks.replies import Reply, go_on
from daemon.plugin import AgentHooks, FiredHook, HeadlessTurn, Hook, KitContext, TurnRequest

BEFORE_CALL = "Allow also lets this run outside Codex's sandbox, if Codex asks for that."
AT_PERMISSION = "Allow lets this run outside Codex's sandbox."


class Hooks(AgentHooks[Settings]):
    guarding = GUARDING
    counts_own_usage = True
    reads_additional_context = True
    can_end_turn = False  # `continue: false` would void the denial

    def __init__(self, context: KitContext[Settings]) -> None:
        super().__init__(context)
        self._meter = Meter(context)
        self._failures = FailureWatch(context)
        self._patch_folders = Recent(str)

    def handlers(self) -> Handlers:
        return {
            "SessionStart": self._session_start,
            "UserPromptSubmit": self._prompt,
            "PostModelRequest": self._after_model,
            "PreToolUse": self._before_call,
            "PermissionRequest": self._permission,
            "PostToolUse": self._after_call,
            "SubagentStart": subagent_started,
            "SubagentStop": self._subagent_stop,
            "Stop": self._stop,
            "Interrupt": self._interrupt,
            "SessionEnd": self._session_end,
        }

    async def complete(self, hook: FiredHook) -> None:
        """The model picks a call's directory, which must not become the conversation's project."""
        if hook.ref.confined or "tool_name" not in hook.payload:
            return
        if known := hook.known_conversation():
            folder = known.cwd
        else:
            began_in = text(transcript.beginning(hook.transcript), "cwd")
            folder = hook.text("workspace_cwd") or began_in or hook.ref.cwd
        hook.ref = replace(hook.ref, cwd=folder)

    async def _session_start(self, hook: FiredHook) -> Reply:
        hook.set_pid((await frontend.of(hook)).pid)
        hook.session_started()
        return hook.reply_with_words()

    async def _prompt(self, hook: FiredHook) -> Reply:
        if hook.ref.actor:
            return {}
        front = await frontend.of(hook)
        hook.set_pid(front.pid or front.server)  # the turn cannot outlive either
        return hook.begin_turn(hook.text("prompt"), typed=front.typed)

    async def _after_model(self, hook: FiredHook) -> None:
        if hook.turn:
            return  # it has counted this, and learns of a failure from the app server
        self._meter.record_later(hook)
        if hook.text("status") == "failed" and not (hook.ref.actor or hook.ref.host):
            self._failures.suspect(hook)

    async def _before_call(self, hook: FiredHook) -> Reply:
        if hook.call.kind == "write":
            self._patch_folders[_patch_key(hook)] = hook.call.cwd
        caution = "" if hook.ref.confined else BEFORE_CALL
        terms = Hook(unasked="none", caution=caution, said_before=_said_before(hook))
        # A call that is carried out for a confined run never comes to Codex's own rules.
        if hook.ref.confined and await asyncio.to_thread(self._ruled, hook, "prompt", "forbidden"):
            terms = replace(terms, own_rules="some")
        ruling = await hook.before_call(terms)
        return replies.denied_call(ruling) if ruling.outcome == "deny" else hook.reply_with_words()

    async def _permission(self, hook: FiredHook) -> Reply:
        # For a patch that a shell command applies, this hook alone names the wrong directory.
        if folder := self._patch_folders[_patch_key(hook)]:
            hook.call = replace(hook.call, cwd=folder)
        terms = Hook(
            terminal="none" if (await frontend.of(hook)).headless else "hidden",
            unasked=await asyncio.to_thread(self._unasked, hook),
            caution="" if hook.ref.confined else AT_PERMISSION,
            said_before=_said_before(hook),
        )
        return replies.permission(await hook.permission(terms))

    def _unasked(self, hook: FiredHook) -> Literal["any", "harmless", "none"]:
        """Outside a cell, an allow takes the call out of Codex's sandbox. It blocks."""
        if hook.ref.host:
            return "harmless"
        if self._ruled(hook, "prompt"):
            return "none"
        run = _run_of(hook)
        if run and (run.cell or commits.only_commits(hook.call, run.cwd)):
            return "any"
        return "harmless"

    def _ruled(self, hook: FiredHook, *decisions: str) -> bool:
        """Whether one of Codex's own rules may decide so about the call. It blocks."""
        run = _run_of(hook)
        project = str(run.cell.project) if run and run.cell else hook.ref.cwd
        command = text(hook.call.arguments, "command")
        return own_rules.may_decide(self.context.settings.folder(), project, command, *decisions)

    async def _after_call(self, hook: FiredHook) -> Reply:
        output, error = calls.outcome(hook.call, hook.payload.get("tool_response"))
        hook.call_finished(error=error, output=output)
        if todo := calls.todo_list(hook.call):
            hook.intent("todo", todo)
        return hook.reply_with_words()

    async def _subagent_stop(self, hook: FiredHook) -> None:
        hook.subagent(running=False)
        hook.count_usage(TRANSCRIPT, hook.text("agent_transcript_path"))

    async def _stop(self, hook: FiredHook) -> Reply:
        words = hook.take_words_to_go_on(hook.text("last_assistant_message"))
        if not words:
            hook.turn_ended(hook.text("last_assistant_message"))
        hook.count_usage(TRANSCRIPT)
        return go_on(words)

    async def _interrupt(self, hook: FiredHook) -> None:
        hook.turn_ended(failure="interrupted")
        hook.count_usage(TRANSCRIPT)

    async def _session_end(self, hook: FiredHook) -> None:
        # The terminal interface also ends sessions that never had a prompt.
        if who := hook.known_conversation():
            await self._failures.settle(who)
            hook.session_ended(hook.text("reason"))
            hook.count_usage(TRANSCRIPT)


def _run_of(hook: FiredHook) -> TurnRequest | None:
    return hook.turn.request if isinstance(hook.turn, HeadlessTurn) else None


def _said_before(hook: FiredHook) -> Callable[[], str]:
    return lambda: transcript.said_before_call(_own_transcript(hook))


def _own_transcript(hook: FiredHook) -> str:
    """A subagent's words are in another. A confined run may name any file of the host."""
    if not hook.ref.confined:
        return "" if hook.ref.actor else hook.transcript
    session = hook.turn.session if isinstance(hook.turn, HeadlessTurn) else ""
    path = os.path.realpath(hook.transcript) if "\0" not in hook.transcript else ""
    return path if session and not hook.ref.actor and path.endswith(f"-{session}.jsonl") else ""


def _patch_key(hook: FiredHook) -> tuple[str, str, str]:
    return hook.ref.session, hook.ref.actor, hook.call.fingerprint
