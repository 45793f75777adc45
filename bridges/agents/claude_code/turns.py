"""The hooks at the edges of sessions and turns."""

import asyncio
import re
from dataclasses import dataclass, field

from bridges.agents.claude_code import continuations, outcome
from bridges.agents.claude_code.entries import WAKING
from bridges.agents.claude_code.permissions import seat
from bridges.agents.claude_code.settings import Settings
from bridges.agents.claude_code.usage import TRANSCRIPT
from daemon.agents.hooks.recent import Recent
from daemon.agents.hooks.replies import Reply, go_on
from daemon.agents.hooks.waking import Listeners
from daemon.agents.usage import read_reset_time
from daemon.plugin import FiredHook, KitContext

_DIALOG = re.compile(r"_(?:prompt|dialog|needs_input)$")  # in the type of a notification
_STAYS_STOPPED = {
    "decision": "block",
    "reason": "You have stopped this conversation through nightdesk. Type a prompt to go on.",
}


@dataclass
class _Session:
    prompt: str = ""  # the latest prompt's id
    former_prompts: list[str] = field(default_factory=list)
    ending: asyncio.Task[None] | None = None  # the report of the latest failed turn
    failed: tuple[int, str] | None = None  # that turn's number and prompt


class Turns:
    """Claude Code does not wait for the hooks that end a turn, so they come late, or not at all."""

    def __init__(self, context: KitContext[Settings]) -> None:
        self._context = context
        self._sessions = Recent(_Session)  # by conversation
        self._listeners = Listeners(context)

    async def session_start(self, hook: FiredHook) -> Reply:
        hook.session_started()
        return hook.reply_with_words()

    async def session_end(self, hook: FiredHook) -> None:
        who = hook.conversation()
        if who.turn_started and not (who.host or who.run):
            # A CLI that exits after a failure kills its StopFailure hook, perhaps still unheard.
            error = await asyncio.to_thread(outcome.last_error, hook.transcript, who.turn_started)
            if error:
                code, message = error
                self._fail_once(hook, code, message)
        if ending := self._sessions[who.id].ending:
            await asyncio.wait([ending])
        hook.session_ended(hook.text("reason"))
        self._context.store.put(_expecting(hook), None)
        self._listeners.forget(who.id)

    async def prompt(self, hook: FiredHook) -> Reply:
        prompt = hook.text("prompt")
        with self._context.store.transaction():
            session = self._sessions[hook.conversation().id]
            if session.prompt and session.prompt != hook.text("prompt_id"):
                session.former_prompts = [*session.former_prompts[-4:], session.prompt]
            session.prompt = hook.text("prompt_id")
            expecting = self._context.store.get(_expecting(hook))
            automatic = continuations.is_automatic(prompt, expecting, self._context.now())
            at_terminal = seat(hook) == "terminal" and not hook.ref.actor
            if at_terminal and automatic and self._stays_stopped(hook):
                after = continuations.after_refusing(prompt, expecting)
                self._context.store.put(_expecting(hook), after)
                return _STAYS_STOPPED
            return hook.begin_turn(prompt, typed=at_terminal and not automatic)

    def _stays_stopped(self, hook: FiredHook) -> bool:
        """Of the prompts that nobody types, only one with the owner's words lifts a stop."""
        who = hook.conversation()
        is_woken = WAKING in hook.text("prompt") or self._context.inbox.has_word_from_owner(who.id)
        return who.halted and not is_woken

    async def stop(self, hook: FiredHook) -> Reply:
        if self._is_overtaken(hook):
            return {}
        if words := hook.take_words_to_go_on(hook.text("last_assistant_message")):
            return go_on(words)
        if not hook.ref.run:
            await hook.once(self._end_turn)
        return await self._listen(hook)

    async def stop_failure(self, hook: FiredHook) -> Reply:
        if hook.ref.actor:
            return {}
        await hook.once(self._end_failed_turn)
        return await self._listen(hook)

    async def notification(self, hook: FiredHook) -> Reply:
        who = hook.conversation()
        kind = hook.text("notification_type")
        if kind == "idle_prompt":
            if who.turn_started:
                await self._end_unreported_turn(hook, who.turn_started)
            return await self._listen(hook)
        if _DIALOG.search(kind):
            is_permission = kind.endswith("permission_prompt")
            has_card = is_permission and self._context.reports.has_card_for_dialog(who)
            hook.dialog_opened(hook.text("message"), tell=not has_card)
        return {}

    async def _end_unreported_turn(self, hook: FiredHook, started: float) -> None:
        """No hook tells of a compaction that fails, and a Stop is lost while the daemon is down."""
        error = None
        if not hook.conversation().host:
            error = await asyncio.to_thread(outcome.last_error, hook.transcript, started)
        if hook.conversation().turn_started != started:
            return  # the next prompt has come meanwhile
        if error:
            await asyncio.shield(self._fail_once(hook, *error))
        else:
            hook.turn_ended(failure="interrupted")

    async def _listen(self, hook: FiredHook) -> Reply:
        """Only a session at a terminal can be woken by the owner's message."""
        return go_on(await self._listeners.listen(hook)) if seat(hook) == "terminal" else {}

    def _is_overtaken(self, hook: FiredHook) -> bool:
        """Whether the next prompt has come first."""
        return hook.text("prompt_id") in self._sessions[hook.conversation().id].former_prompts

    async def _end_turn(self, hook: FiredHook) -> None:
        has_more = any(hook.payload.get(each) for each in ("background_tasks", "session_crons"))
        by_itself = has_more and seat(hook) == "terminal"
        hook.turn_ended(hook.text("last_assistant_message"), continues_itself=by_itself)
        self._context.store.put(_expecting(hook), continuations.expected(hook.payload))

    async def _end_failed_turn(self, hook: FiredHook) -> None:
        ending = self._fail_once(hook, hook.text("error"), hook.text("last_assistant_message"))
        # A headless CLI exits without waiting for this hook, which cancels the request.
        await asyncio.shield(ending)

    def _fail_once(self, hook: FiredHook, code: str, message: str) -> asyncio.Task[None]:
        """The hook and the transcript may both tell of a failure, in either order."""
        who = hook.conversation()
        session = self._sessions[who.id]
        turn = (who.turn, hook.text("prompt_id"))
        if session.ending is None or session.failed != turn:
            session.failed = turn
            session.ending = self._context.spawn(self._fail(hook, code, message))
        return session.ending

    async def _fail(self, hook: FiredHook, code: str, message: str) -> None:
        failure = outcome.failure_of(code)
        resets_at = None
        if failure == "rate-limit":  # the payload has the time only as prose
            who = hook.conversation()
            resets_at = await read_reset_time(self._context, who, hook.transcript, TRANSCRIPT)
        if self._is_overtaken(hook):
            return
        if resets_at:
            expecting = continuations.expected(hook.payload, resets_at)
            self._context.store.put(_expecting(hook), expecting)
        by_itself = resets_at is not None and seat(hook) == "terminal"
        hook.turn_ended(message, failure=failure, resets_at=resets_at, continues_itself=by_itself)


def _expecting(hook: FiredHook) -> str:
    """The store's key for what may start the conversation's next turn with nobody there."""
    return f"{hook.ref.agent}:expecting:{hook.conversation().id}"
