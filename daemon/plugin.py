"""The names that a plug-in from outside may rely on. docs/plugins.md describes each."""

from daemon.agents.attach.attacher import HookAttacher
from daemon.agents.attach.entries import HookFormat, HookTerms
from daemon.agents.attach.merging import with_hooks
from daemon.agents.attach.model import Attacher, Attachment
from daemon.agents.bridge import AgentBridge
from daemon.agents.calls import translate
from daemon.agents.commands import SlashCommand
from daemon.agents.context import KitContext
from daemon.agents.editing.json_file import JsonFile
from daemon.agents.headless.turn import HeadlessTurn
from daemon.agents.histories import Histories
from daemon.agents.hooks.dispatch import AgentHooks
from daemon.agents.hooks.fired_hook import FiredHook
from daemon.agents.program import AgentSettings, Program
from daemon.agents.runner import AgentRunner, TurnRequest, TurnResult
from daemon.api.auth import Principal
from daemon.api.routing import Request, Route
from daemon.approvals.model import Approval
from daemon.base.calls import Call, Question, Search
from daemon.base.client import Client
from daemon.base.errors import ConfigError, Disabled, Forbidden, Invalid, NotFound, Refusal
from daemon.base.home import Home
from daemon.base.masking import excerpt, remember_secret
from daemon.base.wire import Model
from daemon.budget.model import Quota, Usage
from daemon.budget.transcripts import TranscriptFormat
from daemon.checkpoints.model import Changes
from daemon.config.fields import Duration, PositiveDuration, Table
from daemon.config.local import Check, Local
from daemon.conversations.model import Conversation, SessionRef
from daemon.events import kinds as events
from daemon.events.data import EventData
from daemon.events.model import Event
from daemon.execution.sandbox import Grants
from daemon.gate.model import Hook, Ruling
from daemon.jobs.provided import DurableJobAction, JobAction, JobOrder, JobResult
from daemon.notices.channel import Channel, ChannelHealth, ChatChannel, OwnerChat
from daemon.notices.model import Button, ChatCommand, Delivery, Notice, Press, Typed
from daemon.notices.outbox import Outbox
from daemon.runtime.context import Context, Reason
from daemon.runtime.detector import Detector, Finding

__all__ = [
    "AgentBridge",
    "AgentHooks",
    "AgentRunner",
    "AgentSettings",
    "Approval",
    "Attacher",
    "Attachment",
    "Button",
    "Call",
    "Changes",
    "Channel",
    "ChannelHealth",
    "ChatChannel",
    "ChatCommand",
    "Check",
    "Client",
    "ConfigError",
    "Context",
    "Conversation",
    "Delivery",
    "Detector",
    "Disabled",
    "DurableJobAction",
    "Duration",
    "Event",
    "EventData",
    "Finding",
    "FiredHook",
    "Forbidden",
    "Grants",
    "HeadlessTurn",
    "Histories",
    "Home",
    "Hook",
    "HookAttacher",
    "HookFormat",
    "HookTerms",
    "Invalid",
    "JobAction",
    "JobOrder",
    "JobResult",
    "JsonFile",
    "KitContext",
    "Local",
    "Model",
    "NotFound",
    "Notice",
    "Outbox",
    "OwnerChat",
    "PositiveDuration",
    "Press",
    "Principal",
    "Program",
    "Question",
    "Quota",
    "Reason",
    "Refusal",
    "Request",
    "Route",
    "Ruling",
    "Search",
    "SessionRef",
    "SlashCommand",
    "Table",
    "TranscriptFormat",
    "TurnRequest",
    "TurnResult",
    "Typed",
    "Usage",
    "events",
    "excerpt",
    "remember_secret",
    "translate",
    "with_hooks",
]
