"""Kill the daemon many times under mixed work: python -m tests.crashes --kills 500 [--seed N]."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.crashes.trial import SABOTAGE, trial
from tests.fakes.telegram_api import FakeTelegram
from tests.harness import Desk

BATCH = 100  # kills for each scratch home; the fake phone slows down as its chat grows

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=500)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--sabotage", choices=SABOTAGE, action="append", default=[])
options = parser.parse_args()
failed = False
for seed, start in enumerate(range(0, options.kills, BATCH), options.seed):
    kills = min(BATCH, options.kills - start)
    folder = Path(tempfile.mkdtemp(prefix="nightdesk-crashes-"))
    with FakeTelegram() as phone:
        desk = Desk(folder)
        try:
            broken, counts = trial(desk, phone, kills=kills, seed=seed, sabotage=options.sabotage)
        finally:
            desk.stop()
    verdict = f"BROKEN {broken}, see {folder}" if broken else "every promise held"
    print(f"seed {seed}, {kills} kills: {verdict}; {counts}", flush=True)
    failed |= bool(broken)
    if not broken:
        shutil.rmtree(folder)
sys.exit(failed)
