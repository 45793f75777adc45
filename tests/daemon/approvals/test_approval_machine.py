"""Approvals under any order of asking, answering, leaving, waiting and restarting."""

import asyncio
import contextlib
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from daemon.approvals.model import Subject, card_key
from daemon.base.errors import Refusal
from tests.in_process import Bench


class ApprovalMachine(RuleBasedStateMachine):
    approvals = Bundle("approvals")

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.runner = asyncio.Runner()
        self.bench = self.in_loop(Bench, self.folder)
        # The model, by the approval's id.
        self.expected = {}
        self.deadline = {}
        self.buttons = {}
        self.taken = set()

    def in_loop(self, work, *arguments):
        async def call():
            return work(*arguments)

        return self.runner.run(call())

    def teardown(self):
        self.runner.run(self.bench.core.store.close())
        self.runner.close()
        shutil.rmtree(self.folder)

    def card(self, approval):
        notices = self.bench.core.notices
        return notices.get(notices.find(card_key(approval)))

    def settle(self, approval, status):
        if self.expected[approval] == "pending":
            late = self.bench.now >= self.deadline[approval] and status != "cancelled"
            self.expected[approval] = "expired" if late else status

    @rule(target=approvals, timeout=st.sampled_from([10, 1000]))
    def ask(self, timeout):
        subject = Subject(kind="shell", body="rm x")
        approval = self.bench.core.approvals.open(
            subject, timeout=timeout, conversation="c", hooked=True
        ).id
        self.expected[approval] = "pending"
        self.deadline[approval] = self.bench.now + timeout
        self.buttons[approval] = [button.token for button in self.card(approval).buttons[0]]
        return approval

    @rule(approval=approvals, allow=st.booleans())
    def tap(self, approval, allow):
        allow_button, deny_button = self.buttons[approval]
        self.bench.core.chat.press(allow_button if allow else deny_button, "phone")
        self.settle(approval, "allowed" if allow else "denied")

    @rule(approval=approvals, allow=st.booleans())
    def decide(self, approval, allow):
        in_time = self.expected[approval] == "pending" and self.bench.now < self.deadline[approval]
        try:
            self.bench.core.approvals.decide(approval, allow=allow, by="cli")
        except Refusal:
            assert not in_time
        else:
            assert in_time
        self.settle(approval, "allowed" if allow else "denied")

    @rule(approval=approvals)
    def crash_before_the_commit(self, approval):
        core = self.bench.core
        with contextlib.suppress(KeyboardInterrupt), core.store.transaction():
            core.chat.press(self.buttons[approval][0], "phone")
            raise KeyboardInterrupt

    @rule(approval=approvals)
    def hook_takes_the_answer(self, approval):
        if self.expected[approval] != "pending":
            self.bench.core.approvals.taken(self.bench.core.approvals.get(approval))
            self.taken.add(approval)

    @rule(approval=approvals)
    def answered_at_the_terminal(self, approval):
        self.bench.core.approvals.call_ran(approval)
        self.settle(approval, "cancelled")

    @rule()
    def turn_ends(self):
        self.bench.core.approvals.withdraw("c", None, "agent", "gone")
        for approval in self.expected:
            self.settle(approval, "cancelled")

    @rule(seconds=st.sampled_from([-50, 5, 50]))
    def time_passes(self, seconds):
        self.bench.now += seconds

    @rule()
    def restart(self):
        self.runner.run(self.bench.core.store.close())
        self.in_loop(self.bench.restart)

    @invariant()
    def the_first_answer_stands_and_the_card_tells_the_truth(self):
        core = self.bench.core
        for approval, status in self.expected.items():
            card = self.card(approval)
            assert core.approvals.get(approval).status == status
            assert bool(card.buttons) == (status == "pending")
            assert "Allowed" not in card.footer or (status == "allowed" and approval in self.taken)
            if "is saved" in card.footer:
                assert {"allowed": "The Allow", "denied": "The Deny"}[status] in card.footer
            sql = "SELECT after FROM events WHERE subject = ? AND before = 'pending'"
            moves = [row["after"] for row in core.store.all(sql, (approval,))]
            assert moves == ([] if status == "pending" else [status])


TestApprovalMachine = ApprovalMachine.TestCase
TestApprovalMachine.settings = settings(max_examples=40, stateful_step_count=25)
