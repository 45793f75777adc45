"""All that a plug-in may import from the core. docs/plugins.md is the guide."""

from daemon.agents.billing import METERED_USD, metered_cap, note_billing
from daemon.agents.commands import (
    SlashCommand,
    inert,
    read_command,
    snippet_mark,
    with_snippets,
    without_file_mentions,
)
from daemon.agents.explaining import HELD_WHILE_AWAY, explain_outage
from daemon.agents.outdated import outdated_hooks
from daemon.agents.own_rules import adopt_allow_rules
from daemon.agents.versions import LowestVersion
from daemon.approvals.model import Approval
from daemon.attaching import (
    AGENT_SLACK,
    Attacher,
    Attachment,
    hook_command,
    is_ours,
    our_hooks,
    read_json_settings,
    save_json_settings,
    save_settings,
    with_hooks,
)
from daemon.budget.model import Ceiling, Quota, Spend, Total, Urgency, Usage
from daemon.budget.transcripts import TranscriptFormat
from daemon.calls import Call, Question, Search, changed_lines
from daemon.cli.client import Client, segment
from daemon.cli.init import prompt
from daemon.cli.local import Check, Local, moment
from daemon.cli.output import complain, local_time, say, say_json, show, table
from daemon.clock import Bell, iso
from daemon.config.edit import set_config, set_secret
from daemon.config.fields import Duration, PositiveDuration, Table, Texts, TimeOfDay, parse_duration
from daemon.config.load import read_text
from daemon.config.model import Profile
from daemon.conversations.inbox import Letter
from daemon.conversations.model import Conversation, Speaker, find_project
from daemon.errors import ConfigError, Disabled, Forbidden, Invalid, NotFound, Refusal, Unreachable
from daemon.events.model import Event
from daemon.execution.git import git
from daemon.execution.host import sandbox_obstacle, wsl_obstacle
from daemon.execution.process import Finished, base_environment, run_to_end, spawn
from daemon.execution.sandbox import Grants
from daemon.gate.model import Hook, Line, Ruling, RunRules
from daemon.gate.scripts import Petition
from daemon.home import Home, write_file
from daemon.http.auth import Principal
from daemon.http.routing import Model, Request, Route
from daemon.jobs.job import JobView
from daemon.masking import excerpt, mask, remember_secret
from daemon.notices.model import Button, ChatCommand, Delivery, Notice, Press
from daemon.notices.outbox import Outbox
from daemon.notices.timing import next_time_of_day
from daemon.plugins.context import Context, Reason
from daemon.plugins.detector import Detector, Finding
from daemon.plugins.protocols import (
    AgentRunner,
    Billing,
    Channel,
    ChannelHealth,
    ChannelProbe,
    JobAction,
    JobOrder,
    JobResult,
    TurnRequest,
    TurnResult,
)
from daemon.policy.model import Asker, Verdict
from daemon.proxies import proxy_for
from daemon.text import fingerprint, new_id, shorten, span, visible

__all__ = [
    "AGENT_SLACK",
    "HELD_WHILE_AWAY",
    "METERED_USD",
    "AgentRunner",
    "Approval",
    "Asker",
    "Attacher",
    "Attachment",
    "Bell",
    "Billing",
    "Button",
    "Call",
    "Ceiling",
    "Channel",
    "ChannelHealth",
    "ChannelProbe",
    "ChatCommand",
    "Check",
    "Client",
    "ConfigError",
    "Context",
    "Conversation",
    "Delivery",
    "Detector",
    "Disabled",
    "Duration",
    "Event",
    "Finding",
    "Finished",
    "Forbidden",
    "Grants",
    "Home",
    "Hook",
    "Invalid",
    "JobAction",
    "JobOrder",
    "JobResult",
    "JobView",
    "Letter",
    "Line",
    "Local",
    "LowestVersion",
    "Model",
    "NotFound",
    "Notice",
    "Outbox",
    "Petition",
    "PositiveDuration",
    "Press",
    "Principal",
    "Profile",
    "Question",
    "Quota",
    "Reason",
    "Refusal",
    "Request",
    "Route",
    "Ruling",
    "RunRules",
    "Search",
    "SlashCommand",
    "Speaker",
    "Spend",
    "Table",
    "Texts",
    "TimeOfDay",
    "Total",
    "TranscriptFormat",
    "TurnRequest",
    "TurnResult",
    "Unreachable",
    "Urgency",
    "Usage",
    "Verdict",
    "adopt_allow_rules",
    "base_environment",
    "changed_lines",
    "complain",
    "excerpt",
    "explain_outage",
    "find_project",
    "fingerprint",
    "git",
    "hook_command",
    "inert",
    "is_ours",
    "iso",
    "local_time",
    "mask",
    "metered_cap",
    "moment",
    "new_id",
    "next_time_of_day",
    "note_billing",
    "our_hooks",
    "outdated_hooks",
    "parse_duration",
    "prompt",
    "proxy_for",
    "read_command",
    "read_json_settings",
    "read_text",
    "remember_secret",
    "run_to_end",
    "sandbox_obstacle",
    "save_json_settings",
    "save_settings",
    "say",
    "say_json",
    "segment",
    "set_config",
    "set_secret",
    "shorten",
    "show",
    "snippet_mark",
    "span",
    "spawn",
    "table",
    "visible",
    "with_hooks",
    "with_snippets",
    "without_file_mentions",
    "write_file",
    "wsl_obstacle",
]
