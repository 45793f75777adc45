"""Serves Gemini CLI's hooks. They can only veto, and a reply of "ask" hangs a headless run."""

import asyncio
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from bridges.agents.gemini_cli import machine, usage
from bridges.agents.gemini_cli.calls import (
    SUBAGENT_TOOL,
    Json,
    dialog_text,
    intent_of,
    outcome_of,
    text_of,
    to_call,
)
from daemon.plugin import (
    Call,
    Context,
    Conversation,
    Hook,
    Request,
    Ruling,
    SessionRef,
    TranscriptFormat,
    Usage,
)

CAUTION = "Unless Gemini CLI is in yolo mode, it may still ask at the terminal after Allow."
# A prompt this soon after a start or a stop comes from the command line, a queue or a hook.
QUICKEST_TYPIST = 5.0
MOST_SESSIONS = 1000


@dataclass
class Witness:
    """What the gate's hooks have seen of one turn of a run."""

    greeted: bool = False
    denied: list[str] = field(default_factory=list)
    replies: dict[str, Usage] = field(default_factory=dict)

    @property
    def format(self) -> TranscriptFormat:
        def parse(row: dict[str, Any], memo: dict[str, Any]) -> Iterator[Usage]:
            for reply in usage.parse(row, memo):
                self.replies[reply.key] = reply
                yield reply

        return replace(usage.FORMAT, parse=parse)


@dataclass
class _Session:
    rested: float = 0.0  # when it last started or stopped
    subagents: int = 0  # a subagent's hooks look just like its parent's


@dataclass(frozen=True)
class _Visit:
    request: Request
    payload: Json
    call: Call  # of the events that are about one
    speaker: SessionRef
    session: _Session


def native(ruling: Ruling, call: Call) -> Json:
    if ruling.answers:
        pairs = zip(call.questions, ruling.answers, strict=False)
        answers = "".join(f"\n{question.text}\n-> {answer}" for question, answer in pairs)
        reason = f"No dialog is needed: the owner answered through nightdesk.{answers}"
        return {"decision": "deny", "reason": reason}
    if ruling.outcome == "pass":
        return {}
    if ruling.outcome == "allow":
        return {"decision": "allow"}
    halt = {"continue": False, "stopReason": ruling.reason} if ruling.halt else {}
    return {"decision": "deny", "reason": ruling.reason, **halt}


class Hooks:
    def __init__(self, context: Context) -> None:
        self._context, self._reports = context, context.reports
        self._sessions: dict[tuple[str, str], _Session] = {}
        self._witnesses: dict[str, Witness] = {}
        self._handlers = {
            "SessionStart": self._session_start,
            "BeforeAgent": self._before_agent,
            "BeforeModel": self._before_model,
            "BeforeTool": self._before_tool,
            "Notification": self._notification,
            "AfterTool": self._after_tool,
            "AfterAgent": self._after_agent,
            "SessionEnd": self._session_end,
        }

    @contextmanager
    def witness(self, run: str) -> Iterator[Witness]:
        self._witnesses[run] = Witness()
        try:
            yield self._witnesses[run]
        finally:
            self._witnesses.pop(run, None)

    async def handle(self, request: Request) -> Json:
        payload, call = await self._context.hook_payload(request, to_call)
        event, session = text_of(payload, "hook_event_name"), text_of(payload, "session_id")
        if event not in self._handlers or not (session or event == "BeforeTool"):
            return {}
        speaker = SessionRef(
            agent=self._context.name,
            session=session,
            cwd=text_of(payload, "cwd"),
            host=request.principal.host,
            run=request.run,
        )
        visit = _Visit(request, payload, call, speaker, self._recall(speaker))
        return await self._handlers[event](visit)

    def _recall(self, speaker: SessionRef) -> _Session:
        key = (speaker.host, speaker.session)
        self._sessions[key] = self._sessions.pop(key, _Session())
        if len(self._sessions) > MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        return self._sessions[key]

    async def _session_start(self, visit: _Visit) -> Json:
        visit.session.rested = self._context.now()
        pid, _ = machine.agent_process(visit.request.hook_parent)
        self._reports.started(replace(visit.speaker, pid=pid))
        if witness := self._witnesses.get(visit.speaker.run):
            witness.greeted = True
        return {}

    async def _before_agent(self, visit: _Visit) -> Json:
        pid, at_keyboard = machine.agent_process(visit.request.hook_parent)
        typed = at_keyboard and self._context.now() - visit.session.rested > QUICKEST_TYPIST
        visit.session.subagents = 0
        prompt = text_of(visit.payload, "prompt")
        news = self._context.desk.words_for_typist() if typed else ""
        who = self._reports.prompt(replace(visit.speaker, pid=pid), prompt, typed=typed)
        await self._count(visit)
        reply = self._with_inbox(who, "BeforeAgent")
        return {**reply, "systemMessage": news} if news else reply

    async def _before_model(self, visit: _Visit) -> Json:
        await self._count(visit)
        return {}

    async def _before_tool(self, visit: _Visit) -> Json:
        speaker, line, gate = visit.speaker, visit.request.line, self._context.gate
        call = await self._call(visit)
        if speaker.run:
            await self._count(visit)
            ruling = await gate.before_call(speaker, call, Hook(line=line, terminal="none"))
        elif call.kind == "question" and (self._context.desk.away or line.polling):
            ruling = await self._ask_owner(speaker, call, Hook(line=line, unasked="none"))
        else:
            if not line.polling:
                await self._count(visit)
            hook = Hook(line=line, unasked="none", caution=CAUTION)
            ruling = await gate.before_call(speaker, call, hook)
        if ruling.outcome != "deny":
            visit.session.subagents += call.tool == SUBAGENT_TOOL
        elif witness := self._witnesses.get(speaker.run):
            witness.denied.append(call.summary)
        elif ruling.halt:  # no AfterAgent follows
            with suppress(sqlite3.Error):  # the refusal must still get through
                self._reports.turn_ended(speaker, failure="interrupted")
        return native(ruling, call)

    async def _ask_owner(self, speaker: SessionRef, call: Call, hook: Hook) -> Ruling:
        """The dialog cannot be filled in, but a veto's reason can carry the answers."""
        ruling = await self._context.gate.permission(speaker, call, hook)
        if ruling.answers:
            self._reports.call_finished(speaker, call)
        return ruling

    async def _notification(self, visit: _Visit) -> Json:
        if visit.payload.get("notification_type") == "ToolPermission":
            self._reports.working(visit.speaker)
            self._reports.waiting(visit.speaker, dialog_text(visit.payload), tell=True)
        return {}

    async def _after_tool(self, visit: _Visit) -> Json:
        call, session = await self._call(visit), visit.session
        response = visit.payload.get("tool_response")
        error, output = outcome_of(call, response)
        who = self._reports.call_finished(visit.speaker, call, error=error, output=output)
        if intent := intent_of(call, response):
            self._reports.intent(visit.speaker, *intent)
        if call.tool == SUBAGENT_TOOL:
            session.subagents = max(session.subagents - 1, 0)
            await self._count(visit)
        return {} if session.subagents else self._with_inbox(who, "AfterTool")

    async def _after_agent(self, visit: _Visit) -> Json:
        visit.session.rested = self._context.now()
        who = self._reports.turn_ended(visit.speaker, text_of(visit.payload, "prompt_response"))
        await self._count(visit)
        if self._context.inbox.has_word_from_owner(who.id) and not who.halted:
            return {"decision": "deny", "reason": self._context.inbox.take(who.id)}
        return {}

    async def _session_end(self, visit: _Visit) -> Json:
        pid, _ = machine.agent_process(visit.request.hook_parent)
        self._reports.ended(replace(visit.speaker, pid=pid), text_of(visit.payload, "reason"))
        await self._count(visit)
        return {}

    async def _call(self, visit: _Visit) -> Call:
        call = visit.call
        if not visit.speaker.host and machine.may_be_redirected(call):
            return await asyncio.to_thread(machine.with_lookalikes, call)
        return call

    async def _count(self, visit: _Visit) -> None:
        """A reply is in the file before its calls are made. Only a run waits for the ledger."""
        if who := self._context.conversations.find(visit.speaker):
            path = text_of(visit.payload, "transcript_path")
            if witness := self._witnesses.get(visit.speaker.run):
                await usage.catch_up(self._context, who, path, witness.format)
            else:
                self._context.spawn(self._count_later(who, path))

    async def _count_later(self, who: Conversation, path: str) -> None:
        # The next hook catches up. Rising, this would restart the bridge and so open its gate.
        with suppress(sqlite3.Error):
            await usage.catch_up(self._context, who, path)

    def _with_inbox(self, who: Conversation, event: str) -> Json:
        if text := self._context.inbox.take(who.id):
            return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
        return {}
