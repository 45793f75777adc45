"""Builds the parts of the core and hands each the others that it needs."""

from collections.abc import Callable, Mapping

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
from daemon.config.manifest import Manifest, protected_paths
from daemon.config.model import Config, Live
from daemon.conversations.env_files import EnvFiles
from daemon.conversations.inbox import Inbox
from daemon.conversations.open_calls import OpenCalls
from daemon.conversations.registry import Conversations
from daemon.events.log import Events
from daemon.execution.sandbox import Sandbox
from daemon.execution.workers import Workers
from daemon.gate.asking import Asking
from daemon.gate.desk import Desk
from daemon.gate.holding import Holding
from daemon.gate.outages import Outages
from daemon.gate.reports import Reports
from daemon.gate.scripts import ScriptGate
from daemon.gate.service import Gate
from daemon.gate.verdicts import Judge
from daemon.gate.waiting_hooks import WaitingHooks
from daemon.jobs.actions import Actions
from daemon.jobs.agents import AgentJobs
from daemon.jobs.records import Records
from daemon.jobs.runner import Runner
from daemon.jobs.service import Jobs
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.policy.granted import GrantedRules
from daemon.policy.service import Policy
from daemon.runtime.reload import Reloader
from daemon.runtime.upkeep import Upkeep
from daemon.store.database import Store


class Core:
    def __init__(
        self,
        home: Home,
        manifests: Mapping[str, Manifest],
        config: Config,
        store: Store,
        clock: Clock,
    ) -> None:
        self.home, self.manifests, self.store, self.clock = home, manifests, store, clock
        self.live = live = Live(config)
        self.events = events = Events(store, clock)
        events.sentinels = {name for name, m in manifests.items() if m.kind == "sentinel"}
        self.notices = notices = Notices(store, events, clock)
        self.reloader = Reloader(home, live, manifests, store, events, notices)
        self.status, self.registry = Status(), Registry()
        self.greetings: list[Callable[[], str]] = []
        self.desk = desk = Desk(home, store, events, notices, live, clock)
        self.outages = Outages(home, store, events, notices, desk)
        self.inbox = Inbox(store, events, notices, clock)
        self.chat = Chat(store, notices, self.inbox.put_from_owner)
        self.workers = Workers()
        self.budget = Budget(store, events, notices, PriceLists(home.prices), live, clock)
        self.transcripts = Transcripts(store, self.budget, self.workers, clock)
        self.daily_prices = DailyPrices(home, self.budget, self.workers, notices, live, clock)
        self.env_files = EnvFiles(self.workers, clock)
        self.sandbox = Sandbox(home, protected_paths(manifests))
        self.tokens = Tokens(home, store, events, clock)
        self.server = Server(self.tokens, away=lambda: desk.away)
        events.subscribe(self.server.on_event)

        self.conversations = conversations = Conversations(store, events, clock)
        self.approvals = approvals = Approvals(
            store, events, notices, lambda: desk.away, live, clock
        )
        self.rules = GrantedRules(store, events, notices, clock)
        self.cards = CardActions(store, approvals, self.rules, notices, self.chat)
        calls = OpenCalls(store)
        self.reports = Reports(store, conversations, calls, approvals, notices, desk, live, clock)
        self.presence = WaitingHooks(approvals, notices, clock)
        self.policy = Policy(live, self.rules.applicable, home, protected_paths(manifests))
        self.judge = Judge(self.policy, approvals, self.workers)
        self.scripts = ScriptGate(store, conversations, approvals, self.judge, desk, clock)
        holding = Holding(approvals, self.presence, conversations, self.inbox, desk, live, clock)
        asking = Asking(
            store, approvals, calls, self.reports, holding, self.inbox, self.budget, live
        )
        self.gate = Gate(
            store=store,
            conversations=conversations,
            reports=self.reports,
            calls=calls,
            approvals=approvals,
            judge=self.judge,
            holding=holding,
            presence=self.presence,
            asking=asking,
            budget=self.budget,
            desk=desk,
            live=live,
        )
        self.upkeep = Upkeep(store, events, notices, self.status, live, clock)
        records = Records(store, events, notices, clock)
        actions = Actions(self.sandbox, self.registry, notices, self.inbox, live)
        runner = Runner(
            store=store,
            records=records,
            actions=actions,
            scripts=self.scripts,
            approvals=approvals,
            desk=desk,
            env_files=self.env_files,
            workers=self.workers,
            live=live,
            clock=clock,
            on_refused=lambda job: self.jobs.pause_refused(job),
        )
        self.jobs: Jobs = Jobs(
            home=home,
            store=store,
            events=events,
            notices=notices,
            records=records,
            actions=actions,
            runner=runner,
            keep_going=self.upkeep.keep_going,
            live=live,
            clock=clock,
        )
        self.agent_jobs = AgentJobs(self.jobs, clock)
