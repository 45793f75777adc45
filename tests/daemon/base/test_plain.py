from typing import get_args

import pytest

from daemon.base import plain
from daemon.budget.ceilings import raised_limit
from daemon.budget.model import Ceiling
from daemon.config.model import BudgetSettings
from sentinels.loop.model import StopReason


@pytest.mark.parametrize(
    ("stored", "worded"),
    [
        ("Stopped by telegram:1001.", "Stopped on Telegram."),
        ("git push [denied by matrix:@ann:example.org]", "git push [denied on Matrix]"),
        ("Dropped by web. It was stopped by api.", "Dropped on the page. It was stopped by you."),
        ("The ceiling daily_usd is reached", "The daily spending ceiling is reached"),
        ("Rename daily_usd; stopped by webpack", "Rename daily_usd; stopped by webpack"),
    ],
)
def test_a_stored_sentence_loses_its_keys_and_ids(stored, worded):
    assert plain.sentence(stored) == worded


def test_every_ceiling_and_ending_has_words():
    keys = [
        key for key in BudgetSettings.model_fields if key.endswith(("usd", "tokens", "percent"))
    ]
    assert len(keys) > 10 and not any("_" in plain.ceiling(key) for key in keys)
    assert not any("-" in plain.failure(code) for code in get_args(StopReason))
    assert plain.failure("spawn-failure", "Prompt is too long") == "the agent's context is full"


@pytest.mark.parametrize(
    ("used", "limit", "offered"),
    [(41.82, 40, 61), (1.07, 1, 1.5), (0.05, 0.05, 0.08), (990, 2, 991)],
)
def test_the_offer_to_raise_a_ceiling_is_round_and_leaves_room(used, limit, offered):
    ceiling = Ceiling(name="daily_usd", unit="usd", used=used, limit=limit)
    assert raised_limit(ceiling) == pytest.approx(offered, abs=0.011)
