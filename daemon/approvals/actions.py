"""What a card's buttons, a reply to it, and /allow, /deny and /later do."""

from functools import partial

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Answer, Approval, card_key
from daemon.base.errors import Invalid
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.model import ChatCommand, Press
from daemon.policy.granted import GrantedRules, RuleScope
from daemon.store.database import Store

_MOST_RESENT = 10
_MOST_LISTED = 50


class CardActions:
    """Turns a person's taps and words into decisions, whichever channel they come from."""

    def __init__(
        self,
        *,
        store: Store,
        approvals: Approvals,
        rules: GrantedRules,
        notices: Notices,
        chat: Chat,
    ) -> None:
        self._store = store
        self._approvals = approvals
        self._rules = rules
        self._notices = notices
        self._chat = chat

    def add_to_chat(self) -> None:
        action = partial(self._chat.add_action, "approvals")
        action("allow", partial(self._tap, allow=True))
        action("deny", partial(self._tap, allow=False))
        action("conversation", partial(self._tap_rule, scope="conversation"))
        action("project", partial(self._tap_rule, scope="project"))
        action("choose", self._choose)
        action("later", self._later)
        action("pick", self._pick)
        action("reply", self._reply)
        action("show", self._show)
        command = partial(self._chat.add_command, "approvals")
        command("pending", "What waits for you", self._pending)
        command("allow", "Allow a call: /allow ID", partial(self._typed, allow=True))
        command("deny", "Deny a call: /deny ID REASON", partial(self._typed, allow=False))
        command("later", "Put a call off: /later ID", self._typed_later)

    def allow_with_rule(self, approval_id: str, scope: RuleScope, by: str) -> Approval:
        """Allow the call, and add the rules that its card showed. Of choices, take the scope's."""
        approval = self._approvals.get(approval_id)
        subject = approval.subject
        if subject.choices:
            choice = scope if scope == "project" else ""
            return self._approvals.decide(approval.id, allow=True, by=by, choice=choice)
        target = subject.project if scope == "project" else approval.conversation
        if not (target and subject.rules):
            raise Invalid(f"{approval.id} offers no rule for its {scope}")
        with self._store.transaction(durable=True):
            approval = self._approvals.decide(approval.id, allow=True, by=by)
            for rule in subject.rules if approval.status == "allowed" else ():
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
                answer = Answer(text=text, complete=True)  # in place of any ticked option
                approval = self._approvals.answer(approval.id, index, answer, by)
        return approval

    def _tap(self, press: Press, *, allow: bool) -> str:
        approval = self._approvals.decide(press.id, allow=allow, by=press.by)
        return _receipt(approval, "Saved: allow." if allow else "Saved: deny.")

    def _tap_rule(self, press: Press, *, scope: RuleScope) -> str:
        approval = self.allow_with_rule(press.id, scope, press.by)
        return _receipt(approval, f"Saved: allow, and a rule for this {scope}.")

    def _choose(self, press: Press) -> str:
        approval_id, choice = press.id.split(":", 1)
        self._approvals.decide(approval_id, allow=True, by=press.by, choice=choice)
        return "Saved: allow."

    def _later(self, press: Press) -> str:
        self._approvals.put_off(press.id, press.by)
        return "Put off. The card stays open."

    def _show(self, press: Press) -> str:
        approval = self._approvals.get(press.id)
        if approval.status != "pending":
            return f"{approval.id} waits no longer: it is {approval.status}."
        self._notices.send_again(card_key(approval.id), silent=True)
        return ""

    def _pick(self, press: Press) -> str:
        approval_id, position, option = press.id.split(":")
        approval = self._approvals.get(approval_id)
        index = int(position)
        question = approval.subject.questions[index]
        picked = approval.answers[index].picked
        if option == "done":
            if not picked:
                raise Invalid("Pick at least one, or reply in your own words.")
            answer = Answer(picked, complete=True)
        elif question.multiple:
            toggled = set(picked).symmetric_difference([int(option)])
            answer = Answer(tuple(sorted(toggled)))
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

    def _typed(self, command: ChatCommand, *, allow: bool) -> str:
        words = command.arguments.split(maxsplit=1)
        if not words:
            return f"Nothing was decided. {self._pending(command)}"
        approval_id = words[0]
        reason = words[1] if len(words) > 1 else ""
        approval = self._approvals.decide(approval_id, allow=allow, by=command.by, reason=reason)
        return _receipt(approval, f"Saved: {'allow' if allow else 'deny'} {approval_id}.")

    def _typed_later(self, command: ChatCommand) -> str:
        if not command.arguments.strip():
            return f"Nothing was put off. {self._pending(command)}"
        return f"Put off: {self._approvals.put_off(command.arguments, command.by).id}."

    def _pending(self, _: ChatCommand) -> str:
        pending = self._approvals.pending()
        if not pending:
            return "Nothing is waiting."
        # Whole cards, not a list of excerpts: nobody should allow text that they could not see.
        for approval in pending[:_MOST_RESENT]:
            self._notices.send_again(card_key(approval.id), silent=True)
        lines = [
            f"{each.id}  {each.subject.name}{' (put off)' if each.put_off else ''}"
            for each in pending[:_MOST_LISTED]
        ]
        heading = f"{len(pending)} waiting"
        if len(pending) > _MOST_RESENT:
            heading += f", of which the first {_MOST_RESENT} are sent again"
        if len(pending) > _MOST_LISTED:
            lines.append(f"… and {len(pending) - _MOST_LISTED:,} more")
        return "\n".join([f"{heading}:", *lines])


def _receipt(approval: Approval, saved: str) -> str:
    """An Allow closes a card that is no longer true, and allows nothing."""
    return f"Not allowed: {approval.reason}." if approval.status == "cancelled" else saved
