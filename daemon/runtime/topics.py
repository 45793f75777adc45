"""The wiring of the API: builds each topic, and hands it the parts of the core that it needs."""

from daemon.api.accounts import AccountsTopic
from daemon.api.approvals import ApprovalsTopic
from daemon.api.attachments import AttachmentsTopic
from daemon.api.checkpoints import CheckpointsTopic
from daemon.api.conversations import ConversationsTopic
from daemon.api.cost import CostTopic
from daemon.api.help import HelpTopic
from daemon.api.jobs import JobsTopic
from daemon.api.notices import NoticesTopic
from daemon.api.openapi import OpenApiTopic
from daemon.api.rules import RulesTopic
from daemon.api.rules_chat import RulesChatTopic
from daemon.api.status import StatusTopic
from daemon.api.switches import SwitchesTopic
from daemon.api.tokens import TokensTopic
from daemon.api.topic import Topic
from daemon.api.undo_commands import UndoCommandsTopic
from daemon.budget.summary import Summaries
from daemon.gate.rule_book import RuleBook
from daemon.runtime.flag_switch import FlagSwitch
from daemon.runtime.flags import FlagsTopic
from daemon.runtime.host import Host
from daemon.runtime.wiring import Core


def build_topics(core: Core, host: Host) -> list[Topic]:
    rule_book = RuleBook(
        granted=core.rules,
        policy=core.policy,
        judge=core.judge,
        conversations=core.conversations,
        store=core.store,
        live=core.live,
        clock=core.clock,
    )
    return [
        StatusTopic(
            status=core.status,
            server=core.server,
            desk=core.desk,
            approvals=core.approvals,
            config_error=lambda: core.reloader.error,
            started=core.clock(),
            clock=core.clock,
        ),
        SwitchesTopic(desk=core.desk),
        ConversationsTopic(
            conversations=core.conversations, accounts=core.accounts, remote=core.remote
        ),
        AccountsTopic(accounts=core.accounts, conversations=core.conversations),
        AttachmentsTopic(home=core.home, conversations=core.conversations, chat=core.chat),
        CheckpointsTopic(
            conversations=core.conversations,
            records=core.scanner.records,
            review=core.review,
            undo=core.undo,
        ),
        UndoCommandsTopic(
            conversations=core.conversations,
            review=core.review,
            errands=core.errands,
            clock=core.clock,
        ),
        HelpTopic(chat=core.chat),
        JobsTopic(
            jobs=core.jobs,
            notices=core.notices,
            workers=core.workers,
            live=core.live,
            clock=core.clock,
        ),
        FlagsTopic(
            host=host,
            switch=FlagSwitch(
                host=host,
                home=core.home,
                manifests=core.manifests,
                reloader=core.reloader,
                events=core.events,
                live=core.live,
            ),
            store=core.store,
            reloader=core.reloader,
            events=core.events,
            notices=core.notices,
            live=core.live,
            clock=core.clock,
        ),
        ApprovalsTopic(
            approvals=core.approvals,
            cards=core.cards,
            scripts=core.scripts,
            waiting_hooks=core.waiting_hooks,
            env_files=core.env_files,
            workers=core.workers,
        ),
        NoticesTopic(
            store=core.store,
            notices=core.notices,
            chat=core.chat,
            conversations=core.conversations,
            workers=core.workers,
            clock=core.clock,
        ),
        TokensTopic(tokens=core.tokens, notices=core.notices, live=core.live),
        RulesTopic(book=rule_book),
        RulesChatTopic(book=rule_book, notices=core.notices, live=core.live),
        CostTopic(
            budget=core.budget,
            summaries=Summaries(core.store, core.budget, core.live),
            controls=core.controls,
            conversations=core.conversations,
            transcripts=core.transcripts,
            live=core.live,
        ),
        OpenApiTopic(server=core.server),
    ]
