"""The hooks at the edges of sessions and turns, and the owner's words to a stopped session."""

import asyncio
import contextlib
import re
import sqlite3
from dataclasses import dataclass, field

import psutil

from bridges.agents.claude_code import auto_mode, continuations, failures, replies
from bridges.agents.claude_code.failures import Failure
from bridges.agents.claude_code.replies import Reply
from bridges.agents.claude_code.report import Report
from bridges.agents.claude_code.settings import NAME
from bridges.agents.claude_code.usage import SOON, TRANSCRIPT
from daemon.plugin import Context, Conversation, Event

MOST_REMEMBERED = 1000

_DIALOG = re.compile(r"_(?:prompt|dialog|needs_input)$")  # in the type of a notification


@dataclass
class _Session:
    prompt: str = ""  # the latest prompt's id
    former_prompts: list[str] = field(default_factory=list)
    ending: asyncio.Task[None] | None = None  # the report of the latest failed turn
    failed: tuple[int, str] | None = None  # that turn's number and prompt
    listener: Report | None = None  # the hook that can wake it


def _expecting(who: Conversation) -> str:
    return f"{NAME}:expecting:{who.id}"


class Turns:
    def __init__(self, context: Context) -> None:
        self._context, self._reports = context, context.reports
        self._sessions: dict[str, _Session] = {}
        context.subscribe(self._on_word, "inbox.queued")

    def words(self, report: Report, conversation: str) -> str:
        """What waits in the inbox is for the main agent: a subagent's context is thrown away."""
        return "" if report.speaker.actor else self._context.inbox.take(conversation)

    async def session_start(self, report: Report) -> Reply:
        who = self._reports.started(report.speaker)
        return replies.with_context(report.event, self.words(report, who.id))

    async def session_end(self, report: Report) -> Reply:
        who = self._context.conversations.meet(report.speaker)
        session = self._session(who)
        if who.turn_started and not (who.host or who.run):
            # A CLI that exits after a failure kills its StopFailure hook, perhaps still unheard.
            path = report.text("transcript_path")
            if failure := await asyncio.to_thread(failures.of_transcript, path, who.turn_started):
                self._fail_once(report, who, failure)
        if session.ending:
            await asyncio.wait([session.ending])
        self._reports.ended(report.speaker, report.text("reason"))
        self._context.store.put(_expecting(who), None)
        session.listener = None
        return {}

    async def prompt(self, report: Report) -> Reply:
        prompt = report.text("prompt")
        with self._context.store.transaction():
            who = self._reports.started(report.speaker)
            session, expecting = self._session(who), self._context.store.get(_expecting(who))
            automatic = continuations.is_automatic(prompt, expecting, self._context.now())
            typed = report.seat == "terminal" and not automatic and not report.speaker.actor
            news = self._context.desk.words_for_typist() if typed else ""
            who = self._reports.prompt(report.speaker, prompt, typed=typed)
            if session.prompt and session.prompt != report.text("prompt_id"):
                session.former_prompts = [*session.former_prompts[-4:], session.prompt]
            session.prompt = report.text("prompt_id")
            reply = replies.with_context(report.event, self.words(report, who.id))
            return reply | replies.to_terminal(news)

    async def stop(self, report: Report) -> Reply:
        who = self._context.conversations.meet(report.speaker)
        if self._is_late(report, who):
            return {}
        if not report.line.polling:
            if self._context.inbox.has_word_from_owner(who.id) and not who.halted:
                return replies.go_on(self.words(report, who.id))
            if not report.speaker.run:
                self._reports.turn_ended(report.speaker, report.text("last_assistant_message"))
                self._context.store.put(_expecting(who), continuations.expected(report.payload))
        return await self._listen(report, who)

    async def stop_failure(self, report: Report) -> Reply:
        who = self._context.conversations.meet(report.speaker)
        if report.speaker.actor:
            return {}
        if not report.line.polling:
            # A headless CLI exits without waiting for this hook, which cancels the request.
            await asyncio.shield(self._fail_once(report, who, failures.of_hook(report.payload)))
        return await self._listen(report, who)

    def _fail_once(self, report: Report, who: Conversation, failure: Failure) -> asyncio.Task[None]:
        """The hook and the transcript may both tell of a failure, in either order."""
        session, turn = self._session(who), (who.turn, report.text("prompt_id"))
        if session.ending is None or session.failed != turn:
            session.failed = turn
            session.ending = self._context.spawn(self._fail(report, who, failure))
        return session.ending

    async def _fail(self, report: Report, who: Conversation, failure: Failure) -> None:
        resets_at = await self._reset_time(report, who) if failure.kind == "rate-limit" else None
        if not self._is_late(report, who):
            if resets_at:
                expecting = continuations.expected(report.payload, resets_at)
                self._context.store.put(_expecting(who), expecting)
            self._reports.turn_ended(
                report.speaker,
                failure.message,
                failure=failure.kind,
                resets_at=resets_at,
                continues_itself=resets_at is not None and report.seat == "terminal",
            )

    async def notification(self, report: Report) -> Reply:
        who, kind = (
            self._context.conversations.meet(report.speaker),
            report.text("notification_type"),
        )
        if kind == "idle_prompt":
            if who.turn_started and not report.line.polling:
                # Its Stop was lost, perhaps while the daemon was down.
                self._reports.turn_ended(report.speaker, failure="interrupted")
            return await self._listen(report, who)
        if _DIALOG.search(kind):
            has_card = kind.endswith("permission_prompt") and self._reports.has_card_for_dialog(who)
            self._reports.waiting(report.speaker, report.text("message"), tell=not has_card)
        return {}

    def check_failed(self, report: Report, reason: str) -> None:
        if auto_mode.ends_turn(reason) and not report.speaker.actor:
            self._reports.turn_ended(report.speaker, reason, failure="error", tell=True)

    def halted(self, report: Report) -> None:
        """No Stop follows a turn that a hook has ended."""
        if not (report.speaker.actor or report.speaker.run):
            with contextlib.suppress(sqlite3.Error):  # the refusal must still get through
                self._reports.turn_ended(report.speaker, failure="interrupted")

    def _session(self, who: Conversation) -> _Session:
        session = self._sessions[who.id] = self._sessions.pop(who.id, _Session())
        if len(self._sessions) > MOST_REMEMBERED:
            del self._sessions[next(iter(self._sessions))]
        return session

    def _is_late(self, report: Report, who: Conversation) -> bool:
        """Claude Code does not wait for this hook, so the next prompt may have overtaken it."""
        return report.text("prompt_id") in self._session(who).former_prompts

    async def _reset_time(self, report: Report, who: Conversation) -> float | None:
        """The payload has it only as prose; the transcript has the figure."""
        for pause in () if who.host else (0, SOON, 4 * SOON):
            await asyncio.sleep(pause)
            await self._context.transcripts.catch_up(
                who, report.text("transcript_path"), TRANSCRIPT
            )
            quotas = self._context.budget.quotas()
            if spent := [q.resets_at for agent, q in quotas if agent == NAME and q.percent >= 100]:
                return max(spent)
        return None

    async def _listen(self, report: Report, who: Conversation) -> Reply:
        """Keep the newest such hook of an interactive session until the owner has a word for it."""
        session = self._session(who)
        if report.seat != "terminal" or not report.line.request or self._has_died(report):
            return {}
        newest = session.listener
        if report.line.polling and newest and newest.line.request != report.line.request:
            return {}
        session.listener = report
        return replies.go_on(await self._context.gate.owners_word(who, report.line))

    def _on_word(self, event: Event) -> None:
        session = self._sessions.get(event.conversation or "")
        if session and session.listener and self._has_died(session.listener):
            session.listener = None

    def _has_died(self, report: Report) -> bool:
        """A killed CLI leaves its hook running, which would take words that nobody reads."""
        if report.speaker.pid is None or psutil.pid_exists(report.speaker.pid):
            return False
        self._reports.ended(report.speaker, "its process has gone")
        return True
