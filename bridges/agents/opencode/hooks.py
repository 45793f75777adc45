"""What the plug-in in OpenCode says and asks, as reports and rulings."""

from dataclasses import replace
from pathlib import Path

from bridges.agents.opencode import errors, own_rules, replies
from bridges.agents.opencode.runner import Turn
from bridges.agents.opencode.settings import Settings
from bridges.agents.opencode.usage import TRANSCRIPT
from daemon.agents.fields import objects, text
from daemon.agents.hooks.dispatch import Handlers, subagent_started, subagent_stopped
from daemon.agents.hooks.replies import Reply, go_on, to_terminal
from daemon.agents.hooks.waking import Listeners
from daemon.plugin import AgentHooks, FiredHook, Hook, KitContext

REPEATS = "It has made the same call three times at once. Allow lets it go on."


class Hooks(AgentHooks[Settings]):
    guarding = ("PreToolUse", "PermissionRequest")
    reads_additional_context = True
    can_end_turn = False  # it ends at the next request, once the last reply is counted

    def __init__(self, context: KitContext[Settings]) -> None:
        super().__init__(context)
        self._listeners = Listeners(context)

    def handlers(self) -> Handlers:
        return {
            "UserPromptSubmit": self._prompt,
            "PreModelRequest": self._before_request,
            "PreToolUse": self._before_call,
            "PermissionRequest": self._dialog,
            "DialogClosed": self._dialog_closed,
            "PostToolUse": self._after_call,
            "SubagentStart": subagent_started,
            "SubagentStop": subagent_stopped,
            "Retry": self._long_wait,
            "Stop": self._stop,
            "Idle": self._idle,
            "SessionEnd": self._session_end,
        }

    async def complete(self, hook: FiredHook) -> None:
        if isinstance(pid := hook.payload.get("pid"), int) and 0 < pid < 2**31:
            hook.set_pid(pid)
        # Of any other folder outside the project it would ask, or under `run` refuse.
        data, found, _ = hook.transcript.rpartition("/nightdesk/")
        if found and data.startswith("/") and not hook.ref.run:
            hook.readable_folder = Path(data, "tool-output")

    async def _prompt(self, hook: FiredHook) -> Reply:
        typed = hook.payload.get("typed") is True and not hook.ref.run
        if not hook.payload.get("joins_turn"):
            return hook.begin_turn(hook.text("prompt"), typed=typed)
        if not typed:
            return {}
        news = self.context.desk.words_for_typist()
        self.context.desk.someone_typed(hook.conversation().name)
        return to_terminal(news)

    async def _before_request(self, hook: FiredHook) -> Reply:
        if (who := hook.known_conversation()) and who.state == "idle":  # as after a long wait
            self.context.reports.working(hook.ref)
        return replies.of(await hook.before_request(TRANSCRIPT))

    async def _before_call(self, hook: FiredHook) -> Reply:
        terms = Hook(
            terminal="none" if hook.ref.run else "hidden",
            unasked="none",
            said_before=lambda: hook.text("said"),
        )
        if isinstance(hook.turn, Turn):
            terms = replace(terms, own_rules=own_rules.about(hook.call, hook.turn.rules))
        return replies.of(await hook.before_call(terms))

    async def _dialog(self, hook: FiredHook) -> Reply:
        about = hook.text("permission")
        if about == "question" and hook.call.kind != "question":  # any words would count as a yes
            hook.dialog_opened(hook.call.summary, tell=True)
            return {}
        # It asks about outside paths unbidden, and about repeats whatever the call.
        by_rule = about not in ("external_directory", "doom_loop")
        is_singled_out = by_rule and own_rules.wants_person(hook.payload)
        terms = Hook(
            terminal="open",
            unasked="none" if is_singled_out or about == "doom_loop" else "any",
            own_rules="asks" if is_singled_out else "unknown",
            several_dialogs=True,
            caution=REPEATS if about == "doom_loop" else "",
            said_before=lambda: hook.text("said"),
        )
        return replies.of(await hook.permission(terms))

    async def _dialog_closed(self, hook: FiredHook) -> None:
        hook.dialog_closed(allowed=hook.payload.get("allowed") is True)

    async def _after_call(self, hook: FiredHook) -> Reply:
        seconds = hook.payload.get("duration")
        duration = seconds if isinstance(seconds, int | float) else None
        hook.call_finished(error=hook.text("error"), output=hook.text("output"), duration=duration)
        todos = objects(hook.call.arguments, "todos") if hook.call.tool == "todowrite" else []
        if left := [text(todo, "content") for todo in todos if todo.get("status") != "completed"]:
            hook.intent("todo", "\n".join(left))
        return {} if hook.payload.get("is_over") else hook.reply_with_words()

    async def _long_wait(self, hook: FiredHook) -> None:
        """The provider has told it when to come back, and it sleeps until then."""
        if not hook.ref.actor and isinstance(milliseconds := hook.payload.get("next"), int | float):
            words, until = hook.text("message"), milliseconds / 1000
            hook.turn_ended(words, failure="rate-limit", resets_at=until, continues_itself=True)

    async def _stop(self, hook: FiredHook) -> Reply:
        if error := hook.payload.get("failure"):
            failure = errors.failure_of(error)
            resets_at = errors.resets_at(error, self.context.now())
            words = "" if failure == "interrupted" else text(error.get("data"), "message")
            hook.turn_ended(words, failure=failure, resets_at=resets_at)
            return {}
        hook.turn_ended(hook.text("last_assistant_message"))
        return {} if hook.payload.get("is_over") else go_on(hook.take_words_to_go_on())

    async def _idle(self, hook: FiredHook) -> Reply:
        return go_on(await self._listeners.listen(hook))

    async def _session_end(self, hook: FiredHook) -> None:
        hook.session_ended(hook.text("reason"))
        self._listeners.forget(hook.conversation().id)
