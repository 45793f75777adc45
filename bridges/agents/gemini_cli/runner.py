"""Headless turns. They use print mode with yolo, because under ACP no tool hook fires."""

import asyncio
import json
import os
import re
import shutil
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from bridges.agents.gemini_cli import commands, launch, own_rules, usage
from bridges.agents.gemini_cli.hooks import Hooks, Witness
from bridges.agents.gemini_cli.settings_file import user_folder
from bridges.agents.gemini_cli.stream import BAD_INPUT, Stream, outcome
from daemon.agents.own_rules import adopt_allow_rules
from daemon.base.home import write_file
from daemon.base.text import new_id
from daemon.execution.process import base_environment, spawn
from daemon.plugin import (
    ConfigError,
    Context,
    SessionRef,
    TranscriptFormat,
    TurnRequest,
    TurnResult,
    excerpt,
)

LONGEST_PROMPT = 8 * 2**20  # bytes; Gemini CLI would cut the rest off
STDERR_KEPT = 2**16

# `--resume` also takes "latest" or a number, which may be anybody's conversation.
_HANDLE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NO_GATE = (
    "Gemini CLI started without nightdesk's gate, and was stopped. Its system settings may "
    "switch hooks off."
)
_REPORTED: dict[str | None, Literal["rate-limit", "login", "error"] | None] = {
    None: None,
    "rate-limit": "rate-limit",
    "login": "login",
}


class Runner:
    takes_commands = True

    def __init__(self, context: Context, hooks: Hooks) -> None:
        self._context, self._hooks = context, hooks

    def _find(self, command: str) -> str | None:
        path = {**base_environment(), **self._context.settings.env}.get("PATH")
        return shutil.which(os.path.expanduser(command), path=path)

    def problem(self) -> str:
        command = self._context.settings.command
        if not (program := self._find(command)):
            return (
                f"{command} is not on the daemon's PATH; install Gemini CLI, or give its full "
                "path as `command` under [agents.gemini-cli]"
            )
        with suppress(OSError), open(program, "rb") as file:
            if re.match(rb"#!\S*env .*\bnode\b", file.read(100)) and not self._find("node"):
                return f"node, which {command} needs, is not on the daemon's PATH"
        return ""

    async def turn(self, request: TurnRequest) -> TurnResult:
        table = self._context.settings.env
        try:
            text = await asyncio.to_thread(commands.prompt_for, request, user_folder(table))
        except ConfigError as error:
            return TurnResult(failure="spawn", error=str(error))
        prompt = launch.as_plain_text(text).encode(errors="replace")
        if request.handle is not None and not _HANDLE.fullmatch(request.handle):
            return TurnResult(failure="error", error=f"{request.handle!r} is no session id")
        if len(prompt) > LONGEST_PROMPT:
            return TurnResult(failure="error", error="the prompt is over the limit of 8 MiB")
        if not (program := self._find(self._context.settings.command)):
            return TurnResult(failure="spawn", error=self.problem())
        env = launch.version_environment(table)
        if too_old := await launch.VERSION.problem(program, env):
            return TurnResult(failure="spawn", error=too_old)
        await adopt_allow_rules(self._context, request, user_folder(table), own_rules.READERS)
        stream, result = Stream(), None
        with self._hooks.witness(request.run) as witness:
            try:
                plan = await asyncio.to_thread(
                    launch.prepare, self._context.home, program, table, request
                )
                request.on_billing(plan.billing)
                result = await self._converse(request, plan, prompt, stream, witness)
                if await self._restore_history(request, stream):
                    result = await self._converse(request, plan, prompt, stream, witness)
            except (ConfigError, OSError) as error:
                result = TurnResult(failure="spawn", error=str(error))
                return result
            finally:
                await asyncio.shield(self._settle(request, stream, witness, result))
        denied = dict.fromkeys(excerpt(line, 300) for line in witness.denied + stream.denied)
        handle = stream.session or request.handle
        return replace(result, handle=handle, denied=tuple(denied), billing=plan.billing)

    async def _converse(
        self,
        request: TurnRequest,
        plan: launch.Launch,
        prompt: bytes,
        stream: Stream,
        witness: Witness,
    ) -> TurnResult:
        async with spawn(plan.argv, cwd=request.cwd, env=plan.env, stdin=PIPE) as child:
            assert child.stdin and child.stdout
            child.stdin.write(prompt)
            child.stdin.close()
            stderr = asyncio.create_task(_stderr_tail(child))
            while (event := await _next_event(child.stdout)) is not None:
                stream.see(event)
                if event.get("type") == "init":
                    # Its first hook comes before this line, and its first request after.
                    if not witness.greeted:
                        return TurnResult(failure="spawn", error=_NO_GATE)
                    speaker = self._speaker(request.run, stream.session, request.cwd)
                    request.on_conversation(self._context.reports.started(speaker))
            stream.status = await child.wait()
            return outcome(stream, await stderr, self._context.now())

    async def _restore_history(self, request: TurnRequest, stream: Stream) -> bool:
        """Gemini CLI strikes out a turn that was cut short. After a first one, nothing is left to
        resume, and the task is gone with it."""
        if stream.status != BAD_INPUT or stream.session or not request.handle:
            return False
        restored = [await asyncio.to_thread(_unstrike, f) for f in self._files(request.handle)]
        await self.recover(request.run, request.handle, request.cwd)
        return any(restored)

    def _files(self, handle: str) -> list[Path]:
        pattern = f".gemini/tmp/*/chats/session-*-{handle[:8]}.jsonl"
        return sorted(launch.runs_home(self._context.home).glob(pattern))

    async def _settle(
        self, request: TurnRequest, stream: Stream, witness: Witness, result: TurnResult | None
    ) -> None:
        """Record what is left of the usage, and end the turn. With no result it was cancelled."""
        speaker = self._speaker(request.run, stream.session or request.handle or "", request.cwd)
        if not (who := self._context.conversations.find(speaker)):
            return
        await self._read_files(speaker, witness.format)
        if stream.result:
            stats, replies = stream.result.get("stats", {}), witness.replies.values()
            rest = usage.unrecorded(f"{speaker.session}:{new_id()}", stats, replies)
            try:
                await self._context.budget.record(who, list(rest))
            except (LookupError, TypeError, AttributeError):
                self._context.log.warning("a turn's totals are not understood", run=request.run)
        if result is None:
            self._context.reports.turn_ended(speaker, failure="interrupted")
        else:
            self._context.reports.turn_ended(
                speaker,
                result.error or result.reply,
                failure=_REPORTED.get(result.failure, "error"),
                resets_at=result.resets_at,
            )

    async def recover(self, run: str, handle: str, cwd: str) -> None:
        speaker = self._speaker(run, handle, cwd)
        if who := self._context.conversations.find(speaker):
            await self._read_files(speaker, usage.FORMAT)
            if who.turn_started:
                self._context.reports.turn_ended(speaker, failure="interrupted")

    async def _read_files(self, speaker: SessionRef, form: TranscriptFormat) -> None:
        who = self._context.conversations.meet(speaker)
        for path in self._files(speaker.session):
            await usage.catch_up(self._context, who, str(path), form)

    def _speaker(self, run: str, session: str, cwd: str) -> SessionRef:
        return SessionRef(agent=self._context.name, session=session, cwd=cwd, run=run)


async def _next_event(stdout: asyncio.StreamReader) -> dict[str, object] | None:
    """None at the end. A line that is no JSON object, or is over the limit, is passed over."""
    while not stdout.at_eof():
        with suppress(ValueError):
            if isinstance(event := json.loads(await stdout.readline()), dict):
                return event
    return None


async def _stderr_tail(child: Process) -> str:
    tail = b""
    while child.stderr and (chunk := await child.stderr.read(STDERR_KEPT)):
        tail = (tail + chunk)[-STDERR_KEPT:]
    return tail.decode(errors="replace")


def _unstrike(session_file: Path) -> bool:
    rows = session_file.read_bytes().splitlines(keepends=True)
    kept = [row for row in rows if not row.startswith(b'{"$rewindTo":')]
    if kept != rows:
        write_file(session_file, b"".join(kept))
    return kept != rows
