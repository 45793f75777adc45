"""The agent's own words on a card."""

from daemon.approvals.model import LONGEST_REASON, describe
from daemon.base.calls import Call


def test_a_secret_of_the_command_is_masked_where_the_words_are_cut():
    secret = "plumtree-harbour-lantern"
    for before in range(LONGEST_REASON - 15, LONGEST_REASON):
        reason = f"{'x' * before} {secret} opens it"
        call = Call(kind="shell", command=f"mysql --password={secret}", reason=reason)
        shown = describe(call).agents_reason
        assert "plum" not in shown and len(shown) <= LONGEST_REASON
