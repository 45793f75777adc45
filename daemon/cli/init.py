"""`nightdesk init`."""

import math
from typing import get_args
from urllib.parse import urlsplit

from daemon.base.errors import Invalid
from daemon.cli.output import prompt, say
from daemon.config.edit import set_config
from daemon.config.local import Local
from daemon.config.model import ONLY_IN_A_CELL, BareProfile, BudgetSettings, Profile

_PROFILES = """\
What may agents do without asking you?
  read    only look. Safest, but about two calls in three will ask.
  test    also run the project's tests, linters and builds.
  edit    also write inside the project.
  commit  also use local git. About one call in five will ask.
From `test` up, calls run code that the agent itself can edit, such as a test or a Makefile."""


def init(
    *,
    profile: Profile | None = None,
    daily_usd: float | None = None,
    update_prices: bool | None = None,
) -> None:
    """Pair your phone, and choose a policy and a budget. It can be run again.

    Args:
        profile: The policy profile, in place of being asked.
        daily_usd: The daily ceiling in dollars, in place of being asked.
        update_prices: Whether to fetch prices daily. It is asked along with the ceiling.
    """
    if profile == "confined":
        raise Invalid(ONLY_IN_A_CELL)
    local = Local()
    local.home.create()
    core = local.config().core
    for manifest in local.manifests.values():
        if manifest.init:
            manifest.load(manifest.init)(local)
    set_config(local.home, ("policy", "profile"), profile or _ask_profile(core.policy.profile))
    ceiling = _ask_ceiling(core.budget.daily_usd) if daily_usd is None else daily_usd
    if ceiling is not None:
        set_config(local.home, ("budget", "daily_usd"), ceiling)
    if update_prices is None and daily_usd is None:
        update_prices = _ask_price_updates(core.budget)
    if update_prices not in (None, core.budget.update_prices):
        set_config(local.home, ("budget", "update_prices"), update_prices)
    local.config()
    say(f"\nSaved in {local.home.config}. Next: `nightdesk attach`, `service install`, `doctor`.")
    say("Every loosening of the settings is announced on your phone, so expect that for these too.")


def _ask_profile(current: str) -> str:
    say("", _PROFILES)
    choices = get_args(BareProfile)
    while (answer := prompt(f"Profile [{current}]: ").lower() or current) not in choices:
        say("Type read, test, edit or commit.")
    return answer


def _ask_ceiling(current: float | None) -> float | None:
    say("", "How many dollars may agents spend in a day, counted at list prices?")
    while answer := prompt(f"Daily ceiling [{current or 'none'}]: ").strip("$ "):
        try:
            if 0 <= float(answer) < math.inf:
                return float(answer)
        except ValueError:
            if answer.lower() == "none" and current is None:
                return None
        say("Type a number such as 20 or 7.50, or press Enter to leave it as it is.")
    return current


def _ask_price_updates(budget: BudgetSettings) -> bool:
    host = urlsplit(budget.prices_url).hostname
    current = "yes" if budget.update_prices else "no"
    say("", f"Prices change, and new models appear. nightdesk can fetch them daily from {host}.")
    say("That host sees your IP address, and nothing of your work.")
    while True:
        answer = prompt(f"Fetch prices daily? [{current}]: ").lower() or current
        if answer in ("y", "yes", "n", "no"):
            return answer.startswith("y")
        say("Type yes or no.")
