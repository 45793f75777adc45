"""What a running plug-in is handed. Whatever it registers here is undone when it is unloaded."""

import asyncio
import contextlib
import inspect
import sqlite3
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, Literal

from typing_extensions import TypeVar

from daemon.agents.bridge import AgentBridge, ServedAgent
from daemon.agents.runner import AgentRunner
from daemon.api.auth import Principal
from daemon.api.payloads import read_hook
from daemon.api.routing import MAX_HOOK_BODY, Handler, Reply, Request, Route
from daemon.api.server import Authenticator
from daemon.api.usage import usage_routes
from daemon.base.calls import Call
from daemon.base.errors import Refusal
from daemon.base.log import logger
from daemon.base.tasks import TaskSet
from daemon.base.text import count
from daemon.config.fields import Table
from daemon.config.model import CoreSettings
from daemon.conversations.inbox import Origin
from daemon.events.data import EventData, EventName, names_of
from daemon.events.model import Event
from daemon.execution.doors import Door
from daemon.notices.chat import ActionHandler, CommandHandler
from daemon.notices.model import Notice
from daemon.notices.outbox import Outbox
from daemon.policy.model import Asker, Verdict
from daemon.runtime import watching
from daemon.runtime.detector import Detector, Finding
from daemon.runtime.queries import Queries
from daemon.runtime.wiring import Core

# off: its flag went off. reload: its mode or settings changed, and it is set up again at once.
Reason = Literal["off", "reload", "failure", "shutdown"]

UNLOAD_PATIENCE = 10.0

T = TypeVar("T")
S = TypeVar("S", covariant=True, default=Table)


class Context(Generic[S]):
    """A plug-in's one way into the daemon, and the owner of all that the plug-in starts.

    It remembers each route, subscription and task, so that `unload` leaves nothing behind, and it
    lays a fault in any of them at this plug-in's door alone. docs/plugins.md describes the parts of
    the core that are offered as attributes.
    """

    def __init__(
        self,
        core: Core,
        name: str,
        shadow: bool,
        settings: S,
        on_failure: Callable[[BaseException], object],
    ) -> None:
        self._on_failure = on_failure
        self._undo: list[Callable[[], object]] = []
        self._unloaders: list[Callable[[Reason], Awaitable[None]]] = []
        self._tasks = TaskSet()
        self._outbox: Outbox | None = None

        self.name = name
        self.shadow = shadow
        self.settings = settings
        self.follows_settings = False
        self.on_new_settings: Callable[[], object] = lambda: None
        # The work that would end if its flag left `on` now, in words. The owner is asked first.
        self.lost_if_switched_off: Callable[[], str] = lambda: ""
        self.unloading: Reason | None = None
        self.last_tick: float | None = None
        self.log = logger(name)

        self.now = core.clock
        self.home = core.home
        self.store = core.store
        self.history = core.events.history
        self.last_seq = core.events.last_seq
        self.queries = Queries(core.store, core.live, core.manifests, core.status, core.accounts)
        self.lookup = core.registry.lookup
        self.providers = core.registry.all

        self.notices = core.notices
        self.chat = core.chat
        self.attaching = core.attaching
        self.diffs = core.diffs
        self.inbox = core.inbox
        self.desk = core.desk
        self.conversations = core.conversations
        self.reports = core.reports
        self.checkpoints = core.review
        self.approvals = core.approvals
        self.gate = core.gate
        self.scripts = core.scripts
        self.policy = core.policy
        self.budget = core.budget
        self.transcripts = core.transcripts
        self.sandbox = core.sandbox
        self.status = core.status
        self.jobs = core.jobs
        self.agent_jobs = core.agent_jobs

        # A plug-in reaches these only through the methods below.
        self._env_files = core.env_files
        self._events = core.events
        self._greetings = core.greetings
        self._verdicts = core.judge
        self._live = core.live
        self._outages = core.outages
        self._registry = core.registry
        self._server = core.server
        self._workers = core.workers

    @property
    def config(self) -> CoreSettings:
        """The core's settings as they are now."""
        return self._live.core

    def table(self, plugin: str) -> dict[str, Any]:
        """Another plug-in's config table as the owner wrote it, unchecked; it may be off."""
        table = self._live.current.tables.get(plugin)
        return table if isinstance(table, dict) else {}

    @property
    def url(self) -> str:
        return self._server.url

    @property
    def is_channel(self) -> bool:
        return self._outbox is not None

    def emit(
        self,
        event: str | EventData,
        subject: str | None,
        before: str | None = None,
        after: str | None = None,
        /,
        **detail: Any,
    ) -> None:
        """Record a transition. `conversation=` ties it to one; other keywords are its detail."""
        self._events.emit(self.name, event, subject, before, after, shadow=self.shadow, **detail)

    def notify(self, notice: Notice) -> int | None:
        """Tell the owner, and return the notice's id. In shadow nothing is said."""
        return None if self.shadow else self.notices.post(self.name, notice)

    def tell_agent(
        self, conversation: str, text: str, *, origin: Origin = "sentinel", sender: str = ""
    ) -> int | None:
        """Leave text for a conversation's next hook, and return its id. In shadow none is left."""
        if self.shadow:
            return None
        return self.inbox.put(conversation, text, origin=origin, sender=sender or self.name)

    def nudge(self, finding: Finding) -> None:
        """Announce a finding, for a sentinel that keeps its own record of what it has said."""
        watching.nudge(self, finding)

    def incident(self, name: str, title: str, text: str = "") -> None:
        """Report a fault once, until `recovered` is called with the same name."""
        if self.shadow:
            self.log.warning(title, cause=text)
        else:
            self.notices.incident(self.name, name, title, text)

    def recovered(self, name: str, title: str = "") -> None:
        if not self.shadow:
            self.notices.recovered(self.name, name, title)

    def migrate(self, *scripts: str) -> None:
        """Bring the plug-in's own tables up to date. Scripts may only ever be appended."""
        self.store.migrate(f"plugin-{self.name}", scripts)

    def ticked(self) -> None:
        self.last_tick = self.now()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that ends with the plug-in. If it raises, the plug-in is restarted."""
        task = self._tasks.start(work)
        task.add_done_callback(self._task_done)
        if self.unloading and not self._unloaders:  # too late for `unload` to cancel it
            task.cancel()
        return task

    def every(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        """Do `work` now, and again that long after each time it finishes."""

        async def repeat() -> None:
            while True:
                await work()
                self.ticked()
                await asyncio.sleep(seconds)

        self.spawn(repeat())

    def watch(self, detector: Detector) -> None:
        self.spawn(watching.watch(self, detector))

    def subscribe(
        self, handler: Callable[[Event], object], *names: EventName
    ) -> Callable[[], None]:
        """Call `handler` after each commit of these events, or of all. It must be quick."""
        wanted = frozenset(names_of(names))

        def guarded(event: Event) -> None:
            if not wanted or event.is_named(wanted):
                try:
                    handler(event)
                except Exception as error:
                    self._on_failure(error)

        return self._keep(self._events.subscribe(guarded))

    def route(self, route: Route) -> None:
        self._keep(self._server.add(route))

    def guard(self, prefix: str, check: Callable[[Principal], object]) -> None:
        """Have `check` pass or refuse every known caller under a path, before a route is sought."""
        self._server.guards[f"{prefix}/"] = check
        self._keep(lambda: self._server.guards.pop(f"{prefix}/"))

    def hook_route(self, handler: Handler) -> None:
        """Serve POST /hooks/NAME."""

        async def serve(request: Request) -> Reply:
            summary_of_missed = request.raw.headers.get("X-Nightdesk-Missed")
            if summary_of_missed and not request.principal.run:
                with contextlib.suppress(sqlite3.Error):  # the call must still be ruled on
                    self._outages.heard(summary_of_missed, request.principal.host)
            # Inside a run the owner's attached hooks fire too. The run's own gate does the work.
            inside_run = self.gate.governs(request.hook_env("NIGHTDESK_RUN"))
            if (inside_run or request.principal.run) and "gate" not in request.hook_options:
                return {}
            return await handler(request)

        summary = "The agent's own hook payload in, its own reply out"
        self.route(
            Route("POST", f"/hooks/{self.name}", serve, "agent", summary, max_body=MAX_HOOK_BODY)
        )

    def gate_door(self, run: str) -> Door:
        """The way from a confined run to this plug-in's hook route."""
        return self._server.gate_door(self.name, run)

    def serve_agent(self, bridge: AgentBridge) -> None:
        """Serve an agent's hooks, take its usage from other machines, and provide its runner."""
        served = ServedAgent(self, bridge)
        runner: AgentRunner = served

        async def handle(request: Request) -> Reply:
            hook = await read_hook(self._workers, request, bridge.to_call)
            if not (hook.host or hook.confined):
                await self.learn_secrets(hook.call.cwd)
            return await served.handle(hook)

        # A restart would drop the hooks that are being held.
        self.keep_running_on_new_settings()
        self.lost_if_switched_off = self._gate_of_live_conversations
        self.hook_route(handle)
        if form := bridge.transcript:
            for route in usage_routes(self.name, form, self.transcripts, self.conversations):
                self.route(route)
        self.provide(AgentRunner, self.name, runner)
        self.status_section(
            bridge.program.status_key, lambda: {"problem": runner.problem()}, lines=list
        )

    def _gate_of_live_conversations(self) -> str:
        live = sum(who.agent == self.name for who in self.conversations.live())
        return (
            f"nightdesk would no longer judge the calls of {count(live, 'conversation')}."
            if live
            else ""
        )

    async def learn_secrets(self, cwd: str) -> None:
        """Have the values in the .env files of this directory's project masked from now on."""
        await self._env_files.learn(cwd)

    async def judge(self, call: Call, asker: Asker) -> Verdict:
        """What the policy would say of a call. Unlike `policy.judge`, it holds nobody else up."""
        return (await self._verdicts.in_full(call, None, asker)).verdict

    def authenticator(self, check: Authenticator) -> None:
        """Identify requests that carry no bearer token."""
        self._server.authenticators.append(check)
        self._keep(lambda: self._server.authenticators.remove(check))

    def greeting(self, line: Callable[[], str]) -> None:
        """Add to what `nightdesk run` prints once it is ready."""
        self._greetings.append(line)
        self._keep(lambda: self._greetings.remove(line))

    def action(self, name: str, handler: ActionHandler) -> None:
        """Handle this plug-in's buttons with that action, also ones sent before a restart."""
        if inspect.iscoroutinefunction(handler):
            raise TypeError(f"the action {name!r} runs inside a transaction, so it cannot be async")
        self._keep(self.chat.add_action(self.name, name, self._contained(handler)))

    def chat_command(self, name: str, help: str, handler: CommandHandler) -> None:
        self._keep(self.chat.add_command(self.name, name, help, self._contained(handler)))

    def status_section(
        self, key: str, section: Callable[[], Any], lines: Callable[[], list[str]]
    ) -> None:
        """Add JSON to GET /status under `key`, and lines to `nightdesk status` and /status."""
        self._keep(self.status.add(key, section, lines))

    def provide(self, protocol: Callable[..., T], name: str, value: T) -> None:
        self._keep(self._registry.provide(protocol, name, value))

    def outbox(self) -> Outbox:
        """Become a channel: from now on every notice is queued for this plug-in."""
        if self._outbox is None:
            self._outbox = Outbox(self.name, self.store, self.notices, self._live, self.now)
            self._outbox.open()
        return self._outbox

    def keep_running_on_new_settings(self, then: Callable[[], object] = lambda: None) -> None:
        """Have `settings` replaced when its table changes, in place of a restart."""
        self.follows_settings = True
        self.on_new_settings = then

    def on_unload(self, unloader: Callable[[Reason], Awaitable[None]]) -> None:
        """Called after routes and subscriptions are gone, and before tasks are cancelled."""
        self._unloaders.append(unloader)

    async def unload(self, reason: Reason) -> None:
        self.unloading = reason
        while self._undo:
            self._undo.pop()()
        while self._unloaders:
            try:
                await asyncio.wait_for(self._unloaders[-1](reason), UNLOAD_PATIENCE)
            except Exception:
                self.log.exception("unloading failed")
            self._unloaders.pop()
        if not await self._tasks.close(UNLOAD_PATIENCE):
            self.log.error("a task ignores its cancellation")
        if self._outbox and reason == "off":
            self._outbox.close()

    def _keep(self, undo: Callable[[], object]) -> Callable[[], None]:
        """Have `undo` called at unloading, or sooner through the function that is returned."""
        self._undo.append(undo)

        def undo_early() -> None:
            if undo in self._undo:
                self._undo.remove(undo)
                undo()

        return undo_early

    def _contained(self, handler: Callable[[Any], T]) -> Callable[[Any], T]:
        """A fault in a handler is this plug-in's, not that of the channel that called it."""

        def call(argument: Any) -> T:
            try:
                with self.store.savepoint():
                    return handler(argument)
            except (Refusal, sqlite3.OperationalError):
                raise
            except Exception as error:
                self._on_failure(error)
                raise Refusal(f"{self.name} failed at this; see the daemon's log") from error

        return call

    def _task_done(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._on_failure(error)
