"""Builds the parts of the core and hands each the others that it needs."""

from collections.abc import Callable, Mapping

from daemon.account.service import Accounts
from daemon.api.auth import Tokens
from daemon.api.sections import Status
from daemon.api.server import Server
from daemon.approvals.actions import CardActions
from daemon.approvals.ledger import Approvals
from daemon.base.clock import Clock
from daemon.base.home import Home
from daemon.base.registry import Registry
from daemon.budget.price_list import PriceLists
from daemon.budget.price_updates import DailyPrices
from daemon.budget.service import Budget
from daemon.budget.transcripts import Transcripts
from daemon.checkpoints.messages.errands import Errands
from daemon.checkpoints.messages.removals import Removals
from daemon.checkpoints.messages.turns import TurnMessages
from daemon.checkpoints.retention import Retention
from daemon.checkpoints.review import Review
from daemon.checkpoints.scanner import Scanner
from daemon.checkpoints.strays import Strays
from daemon.checkpoints.trail import Trail
from daemon.checkpoints.undo import Undo
from daemon.config.manifest import Manifest, protected_paths
from daemon.config.model import Config, Live
from daemon.conversations.attaching import Attaching
from daemon.conversations.env_files import EnvFiles
from daemon.conversations.inbox import Inbox
from daemon.conversations.processes import Processes
from daemon.conversations.registry import Conversations
from daemon.events.log import Events
from daemon.execution.sandbox import Sandbox
from daemon.execution.workers import Workers
from daemon.gate.asking import Asking
from daemon.gate.controls import Controls
from daemon.gate.covering import Covering
from daemon.gate.departures import Departures
from daemon.gate.desk import Desk
from daemon.gate.handiwork import Handiwork
from daemon.gate.holding import Holding
from daemon.gate.looking import Looking, is_outdated
from daemon.gate.open_calls import OpenCalls
from daemon.gate.outages import Outages
from daemon.gate.putting_off import PuttingOff
from daemon.gate.reports import Reports
from daemon.gate.scratch import Scratch
from daemon.gate.scripts import ScriptGate
from daemon.gate.service import Gate
from daemon.gate.verdicts import Judge
from daemon.gate.waiting_hooks import WaitingHooks
from daemon.jobs.actions import Actions
from daemon.jobs.agents import AgentJobs
from daemon.jobs.following import Following
from daemon.jobs.records import Records
from daemon.jobs.runner import Runner
from daemon.jobs.service import Jobs
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.diffs import Diffs
from daemon.policy.granted import GrantedRules
from daemon.policy.service import Policy
from daemon.remote.intake import Intake
from daemon.remote.panels import Panels
from daemon.remote.service import Remote
from daemon.remote.turn_ends import TurnEnds
from daemon.runtime.reload import Reloader
from daemon.runtime.upkeep import Upkeep
from daemon.store.database import Store


class Core:
    """Every part of the core, built once, from the bottom up. Building starts no task.

    A part is handed the others that it uses, and never this object. Only the wiring sees it
    whole: this file, topics.py, app.py, and context.py, which picks what plug-ins may reach.
    """

    def __init__(
        self,
        home: Home,
        manifests: Mapping[str, Manifest],
        config: Config,
        store: Store,
        clock: Clock,
    ) -> None:
        self.home = home
        self.manifests = manifests
        self.live = Live(config)
        self.store = store
        self.clock = clock
        self._build_foundations()
        self._build_conversations()
        self._build_budget()
        self._build_approvals()
        self._build_checkpoints()
        self._build_undo_messages()
        self._build_gate()
        self._build_remote()
        self._build_jobs()
        self._build_server()

    def _build_foundations(self) -> None:
        self.events = Events(self.store, self.clock)
        self.events.sentinels = {
            name for name, manifest in self.manifests.items() if manifest.kind == "sentinel"
        }
        self.notices = Notices(self.store, self.events, self.clock)
        self.status = Status()
        self.registry = Registry()
        self.greetings: list[Callable[[], str]] = []
        self.workers = Workers()
        self.sandbox = Sandbox(self.home, protected_paths(self.manifests))
        self.reloader = Reloader(
            home=self.home,
            live=self.live,
            manifests=self.manifests,
            store=self.store,
            events=self.events,
            notices=self.notices,
        )
        self.upkeep = Upkeep(
            store=self.store,
            events=self.events,
            notices=self.notices,
            live=self.live,
            clock=self.clock,
        )
        self.upkeep.add_to_status(self.status)
        self.store.on_failure = self.upkeep.store_failed
        self.desk = Desk(
            home=self.home,
            store=self.store,
            events=self.events,
            notices=self.notices,
            live=self.live,
            clock=self.clock,
        )

    def _build_conversations(self) -> None:
        self.conversations = Conversations(self.store, self.events, self.clock, self.home.worktrees)
        self.inbox = Inbox(self.store, self.events, self.notices, self.clock)
        self.chat = Chat(
            self.store, self.notices, lambda *words: self.remote.write(*words), self.clock
        )
        self.accounts = Accounts(self.store.all, self.clock)
        self.attaching = Attaching(
            home=self.home, notices=self.notices, conversations=self.conversations, chat=self.chat
        )
        self.diffs = Diffs(self.store, self.notices, self.chat)
        self.env_files = EnvFiles(self.workers, self.clock)

    def _build_budget(self) -> None:
        self.budget = Budget(
            store=self.store,
            events=self.events,
            notices=self.notices,
            lists=PriceLists(self.home.prices),
            live=self.live,
            clock=self.clock,
        )
        self.transcripts = Transcripts(self.store, self.budget, self.workers, self.clock)
        self.daily_prices = DailyPrices(
            home=self.home,
            budget=self.budget,
            workers=self.workers,
            notices=self.notices,
            live=self.live,
            clock=self.clock,
        )

    def _build_approvals(self) -> None:
        self.approvals = Approvals(
            store=self.store,
            events=self.events,
            notices=self.notices,
            inbox=self.inbox,
            owner_is_away=lambda: self.desk.away,
            live=self.live,
            clock=self.clock,
        )
        self.rules = GrantedRules(self.store, self.events, self.notices, self.clock)
        self.cards = CardActions(
            store=self.store,
            approvals=self.approvals,
            rules=self.rules,
            notices=self.notices,
            chat=self.chat,
        )
        self.cards.add_to_chat()
        self.waiting_hooks = WaitingHooks(self.approvals, self.notices, self.clock)
        self.calls = OpenCalls(self.store, self.approvals, self.waiting_hooks)

    def _build_checkpoints(self) -> None:
        self.scanner = Scanner(
            home=self.home,
            store=self.store,
            events=self.events,
            notices=self.notices,
            owner_is_away=lambda: self.desk.away,
            live=self.live,
            clock=self.clock,
        )
        self.trail = Trail(self.store, self.scanner)
        self.review = Review(self.scanner)
        self.retention = Retention(
            home=self.home, scanner=self.scanner, live=self.live, clock=self.clock
        )
        self.strays = Strays(
            scanner=self.scanner,
            trail=self.trail,
            conversations=self.conversations,
            is_call_open=self.calls.exists,
            clock=self.clock,
        )
        self.undo = Undo(
            store=self.store,
            scanner=self.scanner,
            review=self.review,
            strays=self.strays,
            conversations=self.conversations,
            is_in_a_call=self.calls.has_any,
            inbox=self.inbox,
            events=self.events,
            notices=self.notices,
        )

    def _build_undo_messages(self) -> None:
        turn_messages = TurnMessages(
            store=self.store, notices=self.notices, scanner=self.scanner, review=self.review
        )
        self.turn_ends = TurnEnds(
            store=self.store,
            conversations=self.conversations,
            notices=self.notices,
            messages=turn_messages,
            listening=self.inbox.listening,
            registry=self.registry,
            desk=self.desk,
            live=self.live,
            clock=self.clock,
        )
        self.events.subscribe(self.turn_ends.on_event)
        self.errands = Errands(
            store=self.store,
            notices=self.notices,
            diffs=self.diffs,
            conversations=self.conversations,
            review=self.review,
            undo=self.undo,
            clock=self.clock,
        )
        self.errands.add_to_chat(self.chat)
        removals = Removals(
            scanner=self.scanner,
            review=self.review,
            conversations=self.conversations,
            notices=self.notices,
            workspace=str(self.home.workspace.resolve()),
            started=self.clock(),
        )
        self.scanner.on_scan = removals.on_scan

    def _build_gate(self) -> None:
        protected = protected_paths(self.manifests)
        self.policy = Policy(self.live, self.rules.applicable, self.home, protected)
        self.judge = Judge(self.policy, self.approvals, self.workers)
        self.scratch = Scratch(self.store)
        handiwork = Handiwork(self.store)
        processes = Processes(self.store, self.clock)
        self.reports = Reports(
            store=self.store,
            processes=processes,
            scratch=self.scratch,
            handiwork=handiwork,
            conversations=self.conversations,
            calls=self.calls,
            approvals=self.approvals,
            notices=self.notices,
            trail=self.trail,
            on_reply=self.turn_ends.tell,
            desk=self.desk,
            live=self.live,
            clock=self.clock,
        )
        self.departures = Departures(
            processes=processes, conversations=self.conversations, reports=self.reports
        )
        holding = Holding(
            approvals=self.approvals,
            waiting_hooks=self.waiting_hooks,
            conversations=self.conversations,
            inbox=self.inbox,
            desk=self.desk,
            live=self.live,
            clock=self.clock,
        )
        covering = Covering(self.trail, holding)
        asking = Asking(
            store=self.store,
            approvals=self.approvals,
            calls=self.calls,
            reports=self.reports,
            holding=holding,
            covering=covering,
            inbox=self.inbox,
            budget=self.budget,
            live=self.live,
        )
        looking = Looking(self.policy, self.scanner)
        self.approvals.is_outdated = is_outdated
        self.gate = Gate(
            store=self.store,
            conversations=self.conversations,
            reports=self.reports,
            calls=self.calls,
            approvals=self.approvals,
            judge=self.judge,
            holding=holding,
            asking=asking,
            putting_off=PuttingOff(approvals=self.approvals, desk=self.desk),
            covering=covering,
            looking=looking,
            scratch=self.scratch,
            handiwork=handiwork,
            budget=self.budget,
            desk=self.desk,
            live=self.live,
        )
        self.scripts = ScriptGate(
            store=self.store,
            conversations=self.conversations,
            approvals=self.approvals,
            judge=self.judge,
            looking=looking,
            desk=self.desk,
            clock=self.clock,
        )
        self.controls = Controls(
            store=self.store,
            events=self.events,
            conversations=self.conversations,
            approvals=self.approvals,
            budget=self.budget,
            desk=self.desk,
        )
        self.events.subscribe(self.controls.on_event)
        self.outages = Outages(
            home=self.home,
            store=self.store,
            events=self.events,
            notices=self.notices,
            desk=self.desk,
        )

    def _build_remote(self) -> None:
        self.remote: Remote = Remote(
            store=self.store,
            conversations=self.conversations,
            inbox=self.inbox,
            approvals=self.approvals,
            controls=self.controls,
            notices=self.notices,
            registry=self.registry,
        )
        self.events.subscribe(self.remote.on_event)
        self.inbox.outlook = self.remote.outlook
        self.intake = Intake(
            store=self.store,
            chat=self.chat,
            notices=self.notices,
            conversations=self.conversations,
            approvals=self.approvals,
            remote=self.remote,
            clock=self.clock,
        )
        self.intake.add_to_chat()
        Panels(
            accounts=self.accounts,
            conversations=self.conversations,
            remote=self.remote,
            chat=self.chat,
            notices=self.notices,
            live=self.live,
            clock=self.clock,
        ).add_to_chat()

    def _build_jobs(self) -> None:
        records = Records(self.store, self.events, self.notices, self.clock)
        actions = Actions(
            sandbox=self.sandbox,
            registry=self.registry,
            notices=self.notices,
            inbox=self.inbox,
            live=self.live,
            events=self.events,
            daemon_url=lambda: self.server.url,
        )
        following = Following(
            records=records,
            actions=actions,
            registry=self.registry,
            live=self.live,
            clock=self.clock,
        )
        runner = Runner(
            store=self.store,
            records=records,
            actions=actions,
            following=following,
            scripts=self.scripts,
            approvals=self.approvals,
            desk=self.desk,
            env_files=self.env_files,
            workers=self.workers,
            live=self.live,
            clock=self.clock,
            on_refused=lambda job: self.jobs.pause_refused(job),
        )
        self.jobs: Jobs = Jobs(
            home=self.home,
            store=self.store,
            events=self.events,
            notices=self.notices,
            records=records,
            actions=actions,
            runner=runner,
            keep_going=self.upkeep.keep_going,
            live=self.live,
            clock=self.clock,
        )
        self.agent_jobs = AgentJobs(self.jobs, self.clock)

    def _build_server(self) -> None:
        self.tokens = Tokens(self.home, self.store, self.events, self.clock)
        self.server = Server(self.tokens, away=lambda: self.desk.away)
        self.events.subscribe(self.server.on_event)
