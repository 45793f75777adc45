"""`python -m demo`: a two-minute tour of nightdesk, with no account, token or real agent."""

import argparse
import contextlib
import signal
import sys
import time

from daemon.cli.output import complain, say
from daemon.plugin import Refusal
from demo.night import Night
from demo.stage import stage
from demo.tour import Tour


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m demo", description=__doc__)
    parser.add_argument("--fast", action="store_true", help="no pauses, and nothing to answer")
    fast = parser.parse_args().fast
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with stage(fast=fast) as scene:
            say(
                "A tour of nightdesk. The daemon is real, in a scratch home. The agents are",
                "scripts, which run no command and call no model. Open this one-time link:",
                "",
                f"  {scene.owner.post('/web/links')['url']}",
            )
            _wait("Press Enter when it is open.", fast)
            Night(scene).play()
            Tour(scene).play()
            _wait("That is the tour. Look around the page, and press Enter to clear it away.", fast)
    except KeyboardInterrupt:
        return 130
    except Refusal as refusal:
        complain(str(refusal))
        return 1
    say("", "The scratch home is gone. `nightdesk run` starts a desk of your own.")
    return 0


def _wait(words: str, fast: bool) -> None:
    if fast:
        return
    if sys.stdin.isatty():
        with contextlib.suppress(EOFError):
            input(f"\n{words} ")
    else:
        time.sleep(5)


if __name__ == "__main__":
    sys.exit(main())
