"""`nightdesk init`."""

import contextlib
import math
import sys
from datetime import time
from typing import Annotated, get_args
from urllib.parse import urlsplit

from cyclopts import Parameter

from daemon.base.errors import ConfigError, Invalid
from daemon.base.plain import usd
from daemon.cli.output import prompt, say, show
from daemon.config.edit import set_config
from daemon.config.fields import read_table
from daemon.config.local import Local
from daemon.config.model import (
    ONLY_IN_A_CELL,
    BareProfile,
    BudgetSettings,
    CoreSettings,
    NoticeSettings,
    Profile,
)

_PROFILES = """\
What may agents do without asking you? When one asks for more, it waits for your
tap, which at night may mean until morning.
  read    Only look. About two calls in three ask, so a night gets little done.
  test    Also run the project's tests, linters and builds. A night can find a
          fault, and stops at the first edit.
  edit    Also write inside the project. You wake to uncommitted changes, which
          `nightdesk undo` can take back.
  commit  Also use local git. You wake to commits. About one call in five asks.
No profile allows a push. From `test` up, calls run code that the agent itself
can edit, such as a test or a Makefile."""

_LOOP = """\
The loop works through tasks that you queue with `nightdesk loop add`, each on a
branch of its own, for you to review in the morning. It starts agents, and so
spends money, but only on tasks that it is given."""

_QUIET = """\
In quiet hours your phone makes no sound, not even for an agent that needs your
tap. To be woken for those, set `wake = true` under [notices] in the config."""


def init(
    *,
    chat: str | None = None,
    profile: Profile | None = None,
    daily_usd: float | None = None,
    update_prices: bool | None = None,
    loop: Annotated[bool | None, Parameter(negative="--no-loop")] = None,
    quiet_hours: str | None = None,
    json: bool = False,
) -> None:
    """Pair your phone, and choose a policy, a ceiling, the loop and quiet hours.

    It can be run again: Enter keeps what is set.

    Args:
        chat: The chat to pair, by the name of its flag, in place of the usual one.
        profile: The policy profile, in place of being asked.
        daily_usd: The daily ceiling in dollars, in place of being asked.
        update_prices: Whether to fetch prices daily. It is asked along with the ceiling.
        loop: Whether the loop is on. It is asked at a terminal, along with the profile or ceiling.
        quiet_hours: Such as 23:00-07:00, or `none`. It is asked along with the loop.
    """
    if profile == "confined":
        raise Invalid(ONLY_IN_A_CELL)
    if daily_usd is not None and not 0 <= daily_usd < math.inf:
        raise Invalid("--daily-usd takes a number of dollars, such as 20 or 7.50")
    hours = None if quiet_hours is None else _read_hours(quiet_hours)
    if quiet_hours is not None and hours is None:
        raise Invalid("--quiet-hours takes two different times, such as 23:00-07:00, or none")
    # Piped answers go by their place, so a line too many must not switch anything on.
    offers_more = sys.stdin.isatty() and None in (profile, daily_usd)
    local = Local()
    chats = [name for name, each in local.manifests.items() if each.init and each.channel]
    if chat is not None and (chat := chat.lower()) not in chats:
        raise Invalid(f"--chat takes {' or '.join(chats)}")
    local.home.create()
    core = local.config().core
    with contextlib.redirect_stdout(sys.stderr if json else sys.stdout):
        _run_plugins_steps(local, chat)
        set_config(local.home, ("policy", "profile"), profile or _ask_profile(core.policy.profile))
        _set_budget(local, core.budget, daily_usd, update_prices)
        if loop is None and offers_more:
            loop = _ask_loop(local.config().modes["loop"])
        if loop is not None:
            set_config(local.home, ("flags", "loop"), "on" if loop else "off")
        if hours is None and offers_more:
            hours = _ask_hours(core)
        if hours is not None:
            set_config(local.home, ("notices", "quiet_hours"), hours)
    _sum_up(local, json)


def _run_plugins_steps(local: Local, chat: str | None) -> None:
    """A step with `init_if` asks nothing of those who have shown no interest in it."""
    for name, manifest in local.manifests.items():
        if not manifest.init or (manifest.channel and chat not in (None, name)):
            continue
        table = local.config().tables[name]
        if chat or not manifest.init_if or (isinstance(table, dict) and manifest.init_if in table):
            manifest.load(manifest.init)(local)
        else:
            say(f"To pair {name.title()} as well or instead, run `nightdesk init --chat {name}`.")


def _sum_up(local: Local, as_json: bool) -> None:
    """The settings that now hold, which a variable in the environment may override."""
    config = local.config()
    core, loop = config.core, config.modes["loop"]
    ceiling, hours = core.budget.daily_usd, _in_words(core.notices.quiet_hours)
    settings = {
        "config": str(local.home.config),
        "profile": core.policy.profile,
        "dailyUsd": ceiling,
        "updatePrices": core.budget.update_prices,
        "loop": loop,
        "quietHours": hours or None,
    }
    show(
        settings,
        as_json,
        f"\nSaved in {local.home.config}. Now in force:",
        f"  profile        {core.policy.profile} (--profile)",
        f"  daily ceiling  {'none' if ceiling is None else usd(ceiling)} (--daily-usd)",
        f"  loop           {loop} (--loop, --no-loop)",
        f"  quiet hours    {hours or 'none'} (--quiet-hours)",
        "Every loosening of the settings is announced, so expect a message about these.",
        "Next: `nightdesk attach`, `nightdesk service install`, `nightdesk doctor`.",
    )


def _set_budget(
    local: Local, budget: BudgetSettings, daily_usd: float | None, update_prices: bool | None
) -> None:
    ceiling = _ask_ceiling(budget) if daily_usd is None else daily_usd
    if ceiling is not None:
        set_config(local.home, ("budget", "daily_usd"), ceiling)
    if update_prices is None and daily_usd is None:
        update_prices = _ask_price_updates(budget)
    if update_prices not in (None, budget.update_prices):
        set_config(local.home, ("budget", "update_prices"), update_prices)


def _ask_profile(current: str) -> str:
    say("", _PROFILES)
    choices = get_args(BareProfile)
    while (answer := prompt(f"Profile [{current}]: ").lower() or current) not in choices:
        say("Type read, test, edit or commit.")
    return answer


def _ask_ceiling(budget: BudgetSettings) -> float | None:
    current = budget.daily_usd
    say(
        "",
        "How many dollars may agents spend in a day, counted at list prices? Past that,",
        "no run starts, and while you are away every call waits for you. A day begins",
        f"at {budget.day_starts:%H:%M}, so that a night counts as one.",
    )
    shown = "none" if current is None else usd(current)
    while answer := prompt(f"Daily ceiling [{shown}]: ").strip("$ "):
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
    say(
        "",
        "Prices change, and new models appear. nightdesk can fetch them",
        f"daily from {host}.",
        "That host sees your IP address, and nothing of your work.",
    )
    answer = _ask_yes_or_no("Fetch prices daily?", "yes" if budget.update_prices else "no")
    return budget.update_prices if answer is None else answer


def _ask_loop(mode: str) -> bool | None:
    say("", _LOOP)
    return _ask_yes_or_no("Switch the loop on?", {"on": "yes", "off": "no"}.get(mode, mode))


def _ask_yes_or_no(question: str, current: str) -> bool | None:
    """None leaves it as it is."""
    while answer := prompt(f"{question} [{current}]: ").lower():
        if answer in ("y", "yes", "n", "no"):
            return answer.startswith("y")
        say("Type yes or no.")
    return None


def _ask_hours(core: CoreSettings) -> str | None:
    """None leaves them as they are."""
    say("", _QUIET, f"Give two times, such as 23:00-07:00. The time zone is {core.zone}.")
    while answer := prompt(f"Quiet hours [{_in_words(core.notices.quiet_hours) or 'none'}]: "):
        if (hours := _read_hours(answer)) is not None:
            return hours
        say("Type two different times on the 24-hour clock, such as 23:00-07:00, or none.")
    return None


def _read_hours(text: str) -> str | None:
    """As the config has them, which is empty for none. None if they cannot be read."""
    if text.strip().lower() in ("", "none", "no", "off"):
        return ""
    try:
        hours = read_table(NoticeSettings, {"quiet_hours": text}).quiet_hours
    except ConfigError:
        return None
    return _in_words(hours) if hours and hours[0] != hours[1] else None


def _in_words(hours: tuple[time, time] | None) -> str:
    return "-".join(f"{end:%H:%M}" for end in hours or ())
