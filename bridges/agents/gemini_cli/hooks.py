"""Gemini CLI's hooks, as reports and rulings. They can only veto."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from bridges.agents.gemini_cli import calls, lookalikes, own_rules, replies
from bridges.agents.gemini_cli.entries import GUARDING
from bridges.agents.gemini_cli.runner import Turn
from bridges.agents.gemini_cli.settings import Settings
from bridges.agents.gemini_cli.transcript import was_interrupted
from bridges.agents.gemini_cli.usage import TRANSCRIPT
from daemon.agents.hooks.dispatch import Handlers
from daemon.agents.hooks.interrupts import Interrupts
from daemon.agents.hooks.parents import Parent, parents
from daemon.agents.hooks.recent import Recent
from daemon.agents.hooks.replies import Reply
from daemon.plugin import AgentHooks, FiredHook, Hook, KitContext

CAUTION = "Unless Gemini CLI is in yolo mode, it may still ask at the terminal after Allow."
# A prompt this soon after a start or a stop comes from the command line, a queue or a hook.
QUICKEST_TYPIST = 5.0

_HEADLESS = ("-p", "--prompt", "--acp", "--experimental-acp")


@dataclass
class _Session:
    rested: float = 0.0  # when it last started or stopped
    subagents: int = 0  # counted here, since a subagent's hooks look just like its parent's


class Hooks(AgentHooks[Settings]):
    guarding = GUARDING
    counts_own_usage = True
    reads_additional_context = True

    def __init__(self, context: KitContext[Settings]) -> None:
        super().__init__(context)
        self._sessions = Recent(_Session)
        self._interrupts = Interrupts(context, was_interrupted)

    def handlers(self) -> Handlers:
        return {
            "SessionStart": self._session_start,
            "BeforeAgent": self._prompt,
            "BeforeTool": self._before_call,
            "Notification": self._notification,
            "AfterTool": self._after_call,
            "AfterAgent": self._stop,
            "SessionEnd": self._session_end,
        }

    async def complete(self, hook: FiredHook) -> None:
        # Outside its workspace it reads only the project's temporary folder, which has the chats.
        temporary, found, _ = hook.transcript.rpartition("/chats/")
        if found and temporary.startswith("/") and not hook.ref.run:
            hook.readable_folder = Path(temporary)
        if not hook.ref.host and lookalikes.may_be_redirected(hook.call):
            cell = hook.turn.request.cell if isinstance(hook.turn, Turn) else None
            hook.call = await asyncio.to_thread(lookalikes.with_lookalikes, hook.call, cell)

    async def heard(self, hook: FiredHook) -> None:
        if who := hook.known_conversation():
            self._interrupts.watch(who, hook)

    def _session(self, hook: FiredHook) -> _Session:
        return self._sessions[hook.ref.host, hook.ref.session]

    async def _session_start(self, hook: FiredHook) -> None:
        self._session(hook).rested = self.context.now()
        _find_process(hook)
        hook.session_started()

    async def _prompt(self, hook: FiredHook) -> Reply:
        session = self._session(hook)
        session.subagents = 0
        had_time_to_type = self.context.now() - session.rested > QUICKEST_TYPIST
        typed = _reads_keyboard(_find_process(hook)) and had_time_to_type
        reply = hook.begin_turn(hook.text("prompt"), typed=typed)
        hook.count_usage(TRANSCRIPT)
        return reply

    async def _before_call(self, hook: FiredHook) -> Reply:
        if hook.ref.run:
            ruling = await hook.before_call(await self._terms_in_a_run(hook))
        elif hook.call.kind == "question" and hook.finds_owner_away:
            ruling = await hook.permission(Hook(unasked="none"))
            if ruling.answers:  # they travel in a veto, which no AfterTool follows
                hook.call_finished()
        else:
            hook.count_usage(TRANSCRIPT)  # a reply is in the file before its calls are made
            ruling = await hook.before_call(Hook(unasked="none", caution=CAUTION))
        if ruling.outcome != "deny" and hook.call.tool == calls.SUBAGENT_TOOL:
            self._session(hook).subagents += 1
        return replies.before_call(hook.call, ruling)

    async def _terms_in_a_run(self, hook: FiredHook) -> Hook:
        """A call that is carried out for a confined run never comes to Gemini CLI's own rules."""
        terms = Hook(terminal="none")
        if hook.ref.confined and hook.call.kind == "shell":
            folder = self.context.settings.folder()
            if await asyncio.to_thread(own_rules.may_restrict, folder, hook.call.command):
                return replace(terms, own_rules="some")
        return terms

    async def _notification(self, hook: FiredHook) -> None:
        if hook.text("notification_type") == "ToolPermission":
            self.context.reports.working(hook.ref)
            hook.dialog_opened(calls.dialog_text(hook.payload), tell=True)

    async def _after_call(self, hook: FiredHook) -> Reply:
        session = self._session(hook)
        response = hook.payload.get("tool_response")
        output, error = calls.outcome(hook.call, response)
        hook.call_finished(error=error, output=output)
        if intent := calls.intent_of(hook.call, response):
            hook.intent(*intent)
        if hook.call.tool == calls.SUBAGENT_TOOL:
            session.subagents = max(session.subagents - 1, 0)
            hook.count_usage(TRANSCRIPT)
        return {} if session.subagents else hook.reply_with_words()

    async def _stop(self, hook: FiredHook) -> Reply:
        self._session(hook).rested = self.context.now()
        # The turn ends either way: the owner's words start a new one, with a BeforeAgent.
        hook.turn_ended(hook.text("prompt_response"))
        hook.count_usage(TRANSCRIPT)
        words = hook.take_words_to_go_on()
        return replies.veto(words) if words else {}

    async def _session_end(self, hook: FiredHook) -> None:
        _find_process(hook)
        hook.session_ended(hook.text("reason"))
        hook.count_usage(TRANSCRIPT)


def _find_process(hook: FiredHook) -> Parent | None:
    """Gemini CLI's own, above the hook's shell. The hook's reports then name it."""
    match parents(hook.parent):
        case [_, gemini]:
            hook.set_pid(gemini.pid)
            return gemini
    return None


def _reads_keyboard(gemini: Parent | None) -> bool:
    if gemini is None or any(word.partition("=")[0] in _HEADLESS for word in gemini.argv):
        return False
    return gemini.is_at_terminal()
