"""Serves Claude Code's hooks: each event becomes a report or a question to the gate."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path

from bridges.agents.claude_code import auto_mode, permissions, replies, skills
from bridges.agents.claude_code.calls import to_call, todo_list
from bridges.agents.claude_code.hook_settings import HOLDING
from bridges.agents.claude_code.meter import Meter
from bridges.agents.claude_code.replies import Reply
from bridges.agents.claude_code.report import Report, read_report
from bridges.agents.claude_code.settings import config_folder
from bridges.agents.claude_code.turns import Turns
from bridges.agents.claude_code.usage import Follower
from daemon.plugin import Call, Context, Hook, Request, excerpt


class Hooks:
    def __init__(self, context: Context, follower: Follower, meters: Mapping[str, Meter]) -> None:
        self._context, self._follower, self._meters = context, follower, meters
        self._turns = turns = Turns(context)
        self._handlers: dict[str, Callable[[Report], Awaitable[Reply]]] = {
            "SessionStart": turns.session_start,
            "UserPromptSubmit": turns.prompt,
            "PreToolUse": self._before_call,
            "PermissionRequest": self._permission,
            "PermissionDenied": self._blocked,
            "PostToolUse": self._after_call,
            "PostToolUseFailure": self._after_call,
            "SubagentStart": self._subagent,
            "SubagentStop": self._subagent,
            "Notification": turns.notification,
            "Stop": turns.stop,
            "StopFailure": turns.stop_failure,
            "SessionEnd": turns.session_end,
        }

    async def handle(self, request: Request) -> Reply:
        report = read_report(request, *await self._context.hook_payload(request, to_call))
        handler = self._handlers.get(report.event)
        if handler is None:
            return {}
        if not report.speaker.session and report.event not in HOLDING:
            return {}
        if report.call.tool == "Skill" and not report.speaker.host:
            call = await asyncio.to_thread(skills.looked_into, report.call, _config_folder(report))
            report = replace(report, call=call)
        if meter := self._meters.get(report.speaker.run):
            await meter.hear(report)
        try:
            return await handler(report)
        finally:
            if not (report.speaker.run or report.line.polling or self._context.unloading):
                self._follow(report)

    def _follow(self, report: Report) -> None:
        if who := self._context.conversations.find(report.speaker):
            self._follower.follow(who, report.text("transcript_path"))

    async def _before_call(self, report: Report) -> Reply:
        call, speaker = report.call, report.speaker
        if call.kind == "plan" and speaker.session and not report.line.polling:
            self._context.reports.intent(speaker, "plan", call.text)
        ruling = await self._context.gate.before_call(speaker, call, _hook(report, call))
        if ruling.halt:
            self._turns.halted(report)
        # Without a conversation the store has failed, and the ruling must still get through.
        carries = ruling.conversation and not ruling.halt
        words = self._turns.words(report, ruling.conversation) if carries else ""
        return replies.before_call(call, ruling, words)

    async def _permission(self, report: Report) -> Reply:
        call = report.call
        hook = _hook(report, call)
        if self._own_rule_may_ask(report, call):
            hook = replace(hook, unasked="none")
        ruling = await self._context.gate.permission(report.speaker, call, hook)
        if ruling.halt:
            self._turns.halted(report)
        return replies.permission(call, ruling)

    async def _blocked(self, report: Report) -> Reply:
        call, reason = report.call, report.text("reason")
        failed = auto_mode.check_failed(reason)
        caution = auto_mode.RETRY.format(excerpt(reason, 500))
        hook = replace(_hook(report, call), caution=caution)
        gate = self._context.gate
        ruling = await gate.blocked(report.speaker, call, hook, reason, may_retry=not failed)
        if failed:
            self._turns.check_failed(report, reason)
        if ruling.halt:
            self._turns.halted(report)
        return replies.after_block(ruling)

    def _own_rule_may_ask(self, report: Report, call: Call) -> bool:
        if report.speaker.host:
            return True  # its settings files are out of sight
        folders = {_config_folder(report)}
        folders.update(Path(report.text("transcript_path")).parents[2:3])
        return permissions.ask_rule_may_apply(call, folders, report.project)

    async def _after_call(self, report: Report) -> Reply:
        call, response = report.call, report.payload.get("tool_response")
        failed = report.event == "PostToolUseFailure"
        with self._context.store.transaction():
            who = self._context.reports.call_finished(
                report.speaker,
                call,
                call_id=report.text("tool_use_id"),
                error=report.text("error") or "it failed" if failed else "",
                output=json.dumps(response) if response else "",
            )
            if todo := todo_list(call):
                self._context.reports.intent(report.speaker, "todo", todo)
            if report.payload.get("is_interrupt"):
                return {}
            return replies.with_context(report.event, self._turns.words(report, who.id))

    async def _subagent(self, report: Report) -> Reply:
        self._context.reports.subagent(report.speaker, running=report.event == "SubagentStart")
        return {}


def _config_folder(report: Report) -> Path:
    return Path(report.config_folder) if report.config_folder else config_folder()


def _hook(report: Report, call: Call) -> Hook:
    mode = report.text("permission_mode")
    # Payloads do not say whether a subagent is in the background, where its dialog is held back.
    dialog_shows = report.event == "PermissionRequest" and not report.speaker.actor
    cautions = []
    if permissions.leaves_sandbox(call):
        cautions.append("It would run outside Claude Code's sandbox.")
    if mode == "auto" and call.kind not in ("question", "plan"):
        before = report.event == "PreToolUse"
        cautions.append(auto_mode.BEFORE_CHECK if before else auto_mode.AFTER_CHECK)
    return Hook(
        line=report.line,
        call_id=report.text("tool_use_id"),
        terminal="none" if report.seat == "headless" else "open" if dialog_shows else "hidden",
        can_prompt=report.seat == "terminal" and mode in permissions.PROMPTING_MODES,
        unasked=permissions.unasked(call, mode),
        reviewed=mode in permissions.REVIEWING_MODES,
        caution=" ".join(cautions),
    )
