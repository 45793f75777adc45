"""POST /hooks/codex: each of Codex's hook events, as reports and rulings."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from bridges.agents.codex import calls, frontend, replies, transcript
from bridges.agents.codex.calls import Payload, text
from bridges.agents.codex.meter import Meter
from bridges.agents.codex.replies import Json
from bridges.agents.codex.settings import AGENT
from bridges.agents.codex.turn import Turn
from daemon.plugin import Call, Context, Hook, Request, Ruling, SessionRef

BEFORE_CALL = "Allow also lets this run outside Codex's sandbox, if Codex asks for that."
AT_PERMISSION = "Allow lets this run outside Codex's sandbox."
PATCHES_KEPT = 256


@dataclass(frozen=True)
class _Heard:
    request: Request
    payload: Payload
    call: Call  # of the events that are about one
    speaker: SessionRef
    transcript: str  # empty for another host's


class Hooks:
    def __init__(self, context: Context) -> None:
        self._context, self._reports, self._meter = context, context.reports, Meter(context)
        self.turns: dict[str, Turn] = {}  # by run: the turns that the daemon has started
        self._patch_folders: dict[tuple[str, str, str], str] = {}
        self._handlers: dict[str, Callable[[_Heard], Awaitable[Json]]] = {
            "SessionStart": self._session_start,
            "UserPromptSubmit": self._prompt,
            "PreModelRequest": self._before_model,
            "PostModelRequest": self._after_model,
            "PreToolUse": self._before_call,
            "PermissionRequest": self._permission,
            "PostToolUse": self._after_call,
            "SubagentStart": self._subagent,
            "SubagentStop": self._subagent,
            "Stop": self._stop,
            "Interrupt": self._interrupt,
            "SessionEnd": self._session_end,
        }

    async def handle(self, request: Request) -> Json:
        payload, call = await self._context.hook_payload(request, calls.to_call)
        handler = self._handlers.get(text(payload, "hook_event_name"))
        if handler is None:
            return {}
        speaker = SessionRef(
            agent=AGENT,
            session=text(payload, "session_id"),
            cwd=text(payload, "cwd"),
            host=request.principal.host,
            run=request.run,
            actor=text(payload, "agent_id"),
        )
        path = "" if speaker.host else text(payload, "transcript_path")
        if "tool_name" in payload:
            speaker = replace(speaker, cwd=self._session_folder(speaker, payload, path))
        return await handler(_Heard(request, payload, call, speaker, path))

    def _session_folder(self, speaker: SessionRef, payload: Payload, path: str) -> str:
        """The model picks a call's directory, which must not become the conversation's project."""
        if known := self._context.conversations.find(speaker):
            return known.cwd
        first = text(transcript.beginning(path), "cwd")
        return text(payload, "workspace_cwd") or first or speaker.cwd

    async def _frontend(self, heard: _Heard) -> frontend.Frontend:
        if heard.speaker.run:
            return frontend.Frontend(headless=True)
        return await asyncio.to_thread(
            frontend.look_up, heard.request.hook_parent, heard.transcript
        )

    def _inbox(self, heard: _Heard, who: str) -> Json:
        """What waits is meant for the main agent, so a subagent's hooks leave it there."""
        words = "" if heard.speaker.actor else self._context.inbox.take(who)
        return replies.context(text(heard.payload, "hook_event_name"), words)

    async def _session_start(self, heard: _Heard) -> Json:
        speaker = replace(heard.speaker, pid=(await self._frontend(heard)).pid)
        return self._inbox(heard, self._reports.started(speaker).id)

    async def _prompt(self, heard: _Heard) -> Json:
        if heard.speaker.actor:
            return {}
        front, prompt = await self._frontend(heard), text(heard.payload, "prompt")
        news = self._context.desk.words_for_typist() if front.typed else ""
        who = self._reports.prompt(replace(heard.speaker, pid=front.pid), prompt, typed=front.typed)
        return self._inbox(heard, who.id) | ({"systemMessage": news} if news else {})

    async def _before_model(self, heard: _Heard) -> Json:
        if turn := self.turns.get(heard.speaker.run):
            await turn.request_begins(heard.speaker.actor)
        return {}

    async def _after_model(self, heard: _Heard) -> Json:
        speaker, payload = heard.speaker, heard.payload
        who = self._context.conversations.meet(speaker)
        if speaker.run:  # the reply's calls and the next request both wait for this
            await self._meter.record(who, heard.transcript, payload)
            if turn := self.turns.get(speaker.run):
                turn.request_ended(speaker.actor, heard.transcript)
        else:
            self._meter.note(who, heard.transcript, payload)
            if payload.get("status") == "failed" and not (speaker.actor or speaker.host):
                self._meter.watch_failure(speaker, who, heard.transcript, text(payload, "turn_id"))
        return {}

    async def _before_call(self, heard: _Heard) -> Json:
        call = heard.call
        if call.kind == "write":
            self._patch_folders[_patch_key(heard, call)] = call.cwd
            if len(self._patch_folders) > PATCHES_KEPT:
                del self._patch_folders[next(iter(self._patch_folders))]
        hook = Hook(
            line=heard.request.line,
            call_id=text(heard.payload, "tool_use_id"),
            unasked="none",
            caution=BEFORE_CALL,
        )
        if (turn := self.turns.get(heard.speaker.run)) and not hook.line.polling:
            await turn.reply_counted(heard.speaker.actor)
        if turn and turn.stopping:
            return replies.denied_call(Ruling(outcome="deny", reason="This turn is being stopped."))
        ruling = await self._context.gate.before_call(heard.speaker, call, hook)
        if ruling.outcome == "deny":
            self._denied(heard, call, ruling)
            return replies.denied_call(ruling)
        return self._inbox(heard, ruling.conversation)

    async def _permission(self, heard: _Heard) -> Json:
        call = heard.call
        # For a patch that a shell command applies, this hook alone names the wrong directory.
        call = replace(call, cwd=self._patch_folders.get(_patch_key(heard, call), call.cwd))
        own_rules = not heard.speaker.host and await asyncio.to_thread(
            frontend.has_prompt_rules, self._context.settings.folder(), heard.speaker.cwd
        )
        hook = Hook(
            line=heard.request.line,
            terminal="none" if (await self._frontend(heard)).headless else "hidden",
            unasked="none" if own_rules else "harmless",
            caution=AT_PERMISSION,
        )
        ruling = await self._context.gate.permission(heard.speaker, call, hook)
        if ruling.outcome == "deny":
            self._denied(heard, call, ruling)
        return replies.permission(ruling)

    def _denied(self, heard: _Heard, call: Call, ruling: Ruling) -> None:
        if turn := self.turns.get(heard.speaker.run):
            turn.call_denied(call, ruling)

    async def _after_call(self, heard: _Heard) -> Json:
        call = heard.call
        output, error = calls.outcome(call, heard.payload.get("tool_response"))
        call_id = text(heard.payload, "tool_use_id")
        who = self._reports.call_finished(
            heard.speaker, call, call_id=call_id, error=error, output=output
        )
        if todo := calls.todo_list(call):
            self._reports.intent(heard.speaker, "todo", todo)
        return self._inbox(heard, who.id)

    async def _subagent(self, heard: _Heard) -> Json:
        running = heard.payload["hook_event_name"] == "SubagentStart"
        self._reports.subagent(heard.speaker, running=running)
        if not running:
            who = self._context.conversations.meet(heard.speaker)
            self._meter.note(who, text(heard.payload, "agent_transcript_path"))
        return {}

    async def _stop(self, heard: _Heard) -> Json:
        who, inbox = self._context.conversations.meet(heard.speaker), self._context.inbox
        self._meter.note(who, heard.transcript)
        if not who.halted and inbox.has_word_from_owner(who.id):
            return replies.keep_going(inbox.take(who.id))
        self._reports.turn_ended(heard.speaker, text(heard.payload, "last_assistant_message"))
        return {}

    async def _interrupt(self, heard: _Heard) -> Json:
        who = self._reports.turn_ended(heard.speaker, failure="interrupted")
        self._meter.note(who, heard.transcript)
        return {}

    async def _session_end(self, heard: _Heard) -> Json:
        # The terminal interface also ends sessions that never had a prompt.
        if who := self._context.conversations.find(heard.speaker):
            await self._meter.settle_failure(who)
            self._reports.ended(heard.speaker, text(heard.payload, "reason"))
            self._meter.note(who, heard.transcript)
        return {}


def _patch_key(heard: _Heard, call: Call) -> tuple[str, str, str]:
    return heard.speaker.session, heard.speaker.actor, call.fingerprint
