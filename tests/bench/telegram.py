"""How long a tap takes to reach a waiting asker: python -m tests.bench.telegram [--scale N]."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from tests.fakes.telegram_api import FakeTelegram
from tests.harness import Desk, answer

ROUNDS = 30


def decision_ms(desk, phone, number, decide):
    approval = desk.ask(f"make target-{number}")
    card = phone.wait_message(approval["id"], button="Allow", timeout=30)
    waiting = desk.connect("GET", f"/approvals/{approval['id']}?wait=30", token="agent")
    phone.wait_polling(30)
    time.sleep(0.02)  # for the asker's request to be read
    started = time.perf_counter()
    decide(approval, card)
    assert answer(waiting)[1]["status"] == "allowed"
    return (time.perf_counter() - started) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1)
    rounds = ROUNDS * parser.parse_args().scale
    with tempfile.TemporaryDirectory() as folder, FakeTelegram() as phone:
        desk = Desk(Path(folder)).use_telegram(phone)

        def tap(_, card):
            phone.tap("Allow", message_id=card.message_id)

        def post(approval, _):
            desk.decide(approval)

        try:
            desk.start()
            taps = [decision_ms(desk, phone, n, tap) for n in range(rounds)]
            posts = [decision_ms(desk, phone, rounds + n, post) for n in range(rounds)]
        finally:
            desk.stop()
    for name, figure in (("median", statistics.median), ("slowest", max)):
        print(
            f"tap to waiting asker, {name} of {rounds}: {figure(taps):.1f} ms "
            f"(target under 100 ms; baseline, a decision over HTTP: {figure(posts):.1f} ms)"
        )


if __name__ == "__main__":
    main()
