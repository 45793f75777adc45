"""What a card's buttons, a reply to it, and /allow and /deny do."""

from dataclasses import replace
from functools import partial

from daemon.approvals.card import card_key
from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Answer, Approval
from daemon.base.errors import Invalid
from daemon.notices.board import Notices
from daemon.notices.chat import ActionHandler, Chat
from daemon.notices.model import ChatCommand, Press
from daemon.policy.granted import GrantedRules, RuleScope
from daemon.store.database import Store

_MOST_RESENT = 10


class CardActions:
    def __init__(
        self, store: Store, approvals: Approvals, rules: GrantedRules, notices: Notices, chat: Chat
    ) -> None:
        self._store, self._approvals, self._rules = store, approvals, rules
        self._notices, self._chat = notices, chat
        actions: dict[str, ActionHandler] = {
            "allow": partial(self._tap, True),
            "deny": partial(self._tap, False),
            "conversation": partial(self._tap_rule, "conversation"),
            "project": partial(self._tap_rule, "project"),
            "pick": self._pick,
            "reply": self._reply,
        }
        for name, handler in actions.items():
            chat.add_action("approvals", name, handler)
        chat.add_command("approvals", "pending", "What waits for you", self._pending)
        chat.add_command(
            "approvals", "allow", "Allow a call: /allow ID", partial(self._typed, True)
        )
        chat.add_command(
            "approvals", "deny", "Deny a call: /deny ID REASON", partial(self._typed, False)
        )

    def allow_with_rule(self, approval_id: str, scope: RuleScope, by: str) -> Approval:
        """Allow the call, and add the rules that its card showed."""
        approval = self._approvals.get(approval_id)
        subject = approval.subject
        target = subject.project if scope == "project" else approval.conversation
        if not (target and subject.rules):
            raise Invalid(f"{approval.id} offers no rule for its {scope}")
        with self._store.transaction(durable=True):
            approval = self._approvals.decide(approval.id, allow=True, by=by)
            for rule in subject.rules:
                self._rules.add(scope, subject.host, target, rule, by)
        return approval

    def answer_in_words(self, approval_id: str, answers: list[str], by: str) -> Approval:
        """Answer the open questions in order."""
        approval = self._approvals.get(approval_id)
        if not approval.answers or not all(text.strip() for text in answers):
            raise Invalid(f"{approval.id} is not a question, or an answer is empty")
        with self._store.transaction(durable=True):
            for text in answers:
                index = approval.open_question or 0
                answer = replace(approval.answers[index], text=text, complete=True)
                approval = self._approvals.answer(approval.id, index, answer, by)
        return approval

    def _tap(self, allow: bool, press: Press) -> str:
        self._approvals.decide(press.id, allow=allow, by=press.by)
        return "Saved: allow." if allow else "Saved: deny."

    def _tap_rule(self, scope: RuleScope, press: Press) -> str:
        self.allow_with_rule(press.id, scope, press.by)
        return f"Saved: allow, and a rule for this {scope}."

    def _pick(self, press: Press) -> str:
        approval_id, position, option = press.id.split(":")
        approval, index = self._approvals.get(approval_id), int(position)
        question, picked = approval.subject.questions[index], approval.answers[index].picked
        if option == "done":
            if not picked:
                raise Invalid("Pick at least one, or reply in your own words.")
            answer = Answer(picked, complete=True)
        elif question.multiple:
            answer = Answer(tuple(sorted({*picked} ^ {int(option)})))
        else:
            answer = Answer((int(option),), complete=True)
        self._approvals.answer(approval_id, index, answer, press.by)
        return answer.words(question) or "Nothing picked."

    def _reply(self, press: Press) -> str:
        approval = self._approvals.get(press.id)
        if approval.status != "pending" and approval.conversation:
            self._chat.say(approval.conversation, press.text, press.by)
        elif approval.answers:
            self.answer_in_words(approval.id, [press.text], press.by)
        else:
            self._approvals.decide(approval.id, allow=False, by=press.by, reason=press.text)
        return ""

    def _typed(self, allow: bool, command: ChatCommand) -> str:
        approval_id, *reason = command.arguments.split(maxsplit=1) or [""]
        if not approval_id:
            raise Invalid("Give the id from the card, as in /allow k3f9x2. /pending shows them.")
        self._approvals.decide(approval_id, allow=allow, by=command.by, reason="".join(reason))
        return f"Saved: {'allow' if allow else 'deny'} {approval_id}."

    def _pending(self, _: ChatCommand) -> str:
        pending = self._approvals.pending()
        # Whole cards, not a list of excerpts: nobody should allow text that they could not see.
        for approval in pending[:_MOST_RESENT]:
            self._notices.send_again(card_key(approval.id), silent=True)
        lines = [f"{a.id}  {a.subject.label or 'a script'}" for a in pending[:50]]
        return "\n".join([f"{len(pending)} waiting:", *lines]) if pending else "Nothing is waiting."
